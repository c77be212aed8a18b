//! Classifies the failure of one attempt at a request: whether to retry it, and which error the
//! user sees.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

use crate::Error;
use crate::credentials::KeySource;
use crate::endpoint::Endpoint;

/// Few providers have an error code for a context overflow, so it is also recognised by these
/// phrases.
const OVERFLOW_PHRASES: &[&str] = &[
    "maximum context length",
    "prompt is too long",
    "exceeds the context window",
    "exceeds the available context size",
    "context size has been exceeded",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "tokens exceed the configured limit",
    "maximum prompt length",
    "input is too long",
    "reduce the length of the messages",
];
/// llama.cpp reports an image that its model cannot see as HTTP 500, with this phrase.
const NO_VISION_PHRASES: &[&str] = &["image input is not supported"];
/// Anthropic reports an account with no credit as HTTP 400, with this phrase.
const NO_CREDIT_PHRASES: &[&str] = &["credit balance is too low"];
/// Gemini reports a bad key as HTTP 400, with one of these phrases.
const BAD_KEY_PHRASES: &[&str] = &["api key not valid", "pass a valid api key"];
/// The HTTP status that corresponds to an error event's code or type. An event with any other code
/// is retried.
const EVENT_STATUSES: &[(&str, u16)] = &[
    ("invalid_api_key", 401),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("insufficient_quota", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("context_length_exceeded", 413),
    ("exceed_context_size_error", 413),
    // Groq's code for a call that its model wrote wrongly. Another try usually succeeds.
    ("tool_use_failed", 500),
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    ("bio_policy", 400),
    ("misalignment_policy_violation", 400),
];
const MAX_REASON_CHARS: usize = 400;

/// Why one attempt failed. After the last attempt, it is converted to an [`Error`].
#[derive(Debug)]
pub(crate) enum AttemptError {
    /// No connection was made.
    Unreachable(String),
    /// The response was cut off, stalled or garbled.
    Broken(String),
    /// The server does not speak the expected wire format. The string is the response's body.
    WrongFormat(String),
    /// The key's command failed.
    NoKey(String),
    /// The model or the provider's content filter stopped the reply.
    Declined(String),
    /// The response exceeded a size limit.
    Oversized(String),
    /// The provider reported an error, with an HTTP status or with an error event in a 200
    /// response.
    Reported { status: Option<u16>, message: String, retry_after: Option<Duration> },
}

impl AttemptError {
    pub fn garbled(problem: impl Display) -> Self {
        AttemptError::Broken(format!("the stream is garbled: {problem}"))
    }

    pub fn ended_early() -> Self {
        AttemptError::Broken("the stream ended early".into())
    }

    pub fn broken_off(reason: &str) -> Self {
        AttemptError::Broken(format!("the provider broke off the reply: {reason}"))
    }

    pub fn filtered() -> Self {
        AttemptError::Declined("the provider's content filter stopped the reply".into())
    }

    pub fn oversized(what: &str, max_bytes: usize) -> Self {
        AttemptError::Oversized(format!("{what} is over {} MiB", max_bytes >> 20))
    }

    /// Parses the body of a response whose status is not a success.
    pub fn from_status(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let Ok(json) = serde_json::from_str::<Value>(body) else {
            return AttemptError::Reported {
                status: Some(status),
                message: body.into(),
                retry_after,
            };
        };
        // Gemini wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        // The code can say more than the status. OpenAI reports an account with no credit as HTTP
        // 429, and an overflow as 400.
        let status =
            named_status(error).filter(|named| matches!(named, 402 | 413 | 500)).unwrap_or(status);
        AttemptError::Reported { status: Some(status), message: message_in(error), retry_after }
    }

    /// Parses an `error` object that came in a 200 response.
    pub fn from_event(error: &Value) -> Self {
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = code.filter(|code| (400..600).contains(code)).or(named_status(error));
        AttemptError::Reported { status, message: message_in(error), retry_after: None }
    }

    /// The kind of error, for the debug log. The message is left out, as it may quote the reply.
    pub fn kind(&self) -> &'static str {
        match self {
            AttemptError::Unreachable(_) => "unreachable",
            AttemptError::Broken(_) => "broken response",
            AttemptError::WrongFormat(_) => "wrong wire format",
            AttemptError::Declined(_) => "content filter",
            AttemptError::NoKey(_) => "no key",
            AttemptError::Oversized(_) => "response too large",
            AttemptError::Reported { .. } if self.is_overflow() => "context overflow",
            AttemptError::Reported { .. } => "reported by the provider",
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            AttemptError::Unreachable(_) | AttemptError::Broken(_) => true,
            AttemptError::WrongFormat(_)
            | AttemptError::Declined(_)
            | AttemptError::NoKey(_)
            | AttemptError::Oversized(_) => false,
            AttemptError::Reported { status, .. } => {
                matches!(status, None | Some(408 | 429 | 500 | 502..))
                    && !self.is_overflow()
                    && !self.is(415, NO_VISION_PHRASES)
            }
        }
    }

    /// Whether the fault lies with the provider or the account, and not with the content of the
    /// request.
    pub fn is_provider_fault(&self) -> bool {
        let is_account_problem = self.is_bad_key() || self.is(402, NO_CREDIT_PHRASES);
        is_account_problem || self.is_transient() || matches!(self, AttemptError::WrongFormat(_))
    }

    pub fn is_bad_key(&self) -> bool {
        self.is(401, BAD_KEY_PHRASES)
    }

    fn is_overflow(&self) -> bool {
        self.is(413, OVERFLOW_PHRASES)
    }

    /// Whether the provider reported the status `expected`, or a message that holds one of
    /// `phrases`.
    fn is(&self, expected: u16, phrases: &[&str]) -> bool {
        let AttemptError::Reported { status, message, .. } = self else { return false };
        let message = message.to_lowercase();
        *status == Some(expected) || phrases.iter().any(|phrase| message.contains(phrase))
    }

    /// One short line for the user. The API key is removed, since a server may echo it.
    pub fn reason(&self, endpoint: &Endpoint) -> String {
        let text = match self {
            AttemptError::Reported { status: Some(status), message, .. } => {
                format!("HTTP {status} {message}")
            }
            AttemptError::Reported { message: text, .. }
            | AttemptError::Unreachable(text)
            | AttemptError::Broken(text)
            | AttemptError::WrongFormat(text)
            | AttemptError::Oversized(text)
            | AttemptError::NoKey(text)
            | AttemptError::Declined(text) => text.clone(),
        };
        let text = endpoint.credentials.removed_from(text);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        line.chars().take(MAX_REASON_CHARS).collect()
    }

    /// Converts to the error that the caller gets when no further attempt will be made.
    pub fn into_error(self, endpoint: &Endpoint, attempts: u32) -> Error {
        let reason = self.reason(endpoint);
        let address = endpoint.address();
        let key = endpoint.credentials.source.clone();
        let has_key = !matches!(key, KeySource::None);
        let is_about_the_model = self.is(404, &[&endpoint.model.to_lowercase()]);
        match self {
            AttemptError::Unreachable(_) => Error::Unreachable { address, reason },
            AttemptError::WrongFormat(_) => Error::NotACompletion { address, reason },
            AttemptError::Oversized(_) => Error::TooLarge { reason },
            AttemptError::Declined(_) => Error::Declined { reason },
            AttemptError::NoKey(_) => Error::NoKey { key, reason },
            _ if has_key && self.is_bad_key() => Error::KeyRefused { key, reason },
            _ if has_key && self.is(402, NO_CREDIT_PHRASES) => Error::NoCredit { key, reason },
            _ if self.is_overflow() => Error::ContextOverflow { reason },
            _ if self.is_transient() => Error::Unavailable { attempts, reason },
            _ => match endpoint.suggestion().filter(|_| is_about_the_model) {
                Some(suggestion) => Error::UnknownModel { reason, suggestion },
                None => Error::Refused { reason },
            },
        }
    }
}

fn named_status(error: &Value) -> Option<u16> {
    let is_named = |name: &str| error["code"] == name || error["type"] == name;
    EVENT_STATUSES.iter().find(|(name, _)| is_named(name)).map(|(_, status)| *status)
}

fn message_in(error: &Value) -> String {
    let message = error["message"].as_str().or(error.as_str());
    // OpenRouter's own message is generic, and the upstream provider's message is in the metadata.
    match (message, error["metadata"]["raw"].as_str()) {
        (Some(message), Some(upstream)) => format!("{message}: {upstream}"),
        (Some(message), None) => message.to_owned(),
        (None, _) => error.to_string(),
    }
}
