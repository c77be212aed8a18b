//! How one attempt went wrong, and what that means for the user.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

use crate::Error;
use crate::choice::Endpoint;

/// No provider has a code for an overflow: it is known only by its text.
const OVERFLOW_PHRASES: &[&str] = &[
    "maximum context length",
    "prompt is too long",
    "exceeds the context window",
    "exceeds the available context size",
    "context size has been exceeded",
    "exceed context limit",
    "exceeds the maximum number of tokens",
];
/// Anthropic tells of an empty account under a 400.
const NO_CREDIT_PHRASES: &[&str] = &["credit balance is too low"];
/// Gemini tells of a bad key under a 400.
const BAD_KEY_PHRASES: &[&str] = &["api key not valid", "pass a valid api key"];
/// The status that an error event stands for, by its code or type. Any other is retried.
const EVENT_STATUSES: &[(&str, u16)] = &[
    ("invalid_api_key", 401),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("insufficient_quota", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    ("bio_policy", 400),
    ("misalignment_policy_violation", 400),
];
const MAX_REASON_CHARS: usize = 400;

#[derive(Debug)]
pub(crate) enum Failure {
    /// No connection was made.
    Unreachable(String),
    /// The answer was cut, went silent or was garbled.
    Broken(String),
    /// What answered does not speak the wire format.
    Foreign(String),
    /// The provider will not answer this conversation.
    Declined(String),
    /// The answer broke a limit of size.
    Oversized(String),
    /// The provider said what is wrong, by its status or in an event under a 200.
    Reported { status: Option<u16>, message: String, retry_after: Option<Duration> },
}

impl Failure {
    pub fn garbled(problem: impl Display) -> Self {
        Failure::Broken(format!("the stream is garbled: {problem}"))
    }

    pub fn ended_early() -> Self {
        Failure::Broken("the stream ended early".into())
    }

    pub fn broken_off(reason: &str) -> Self {
        Failure::Broken(format!("the provider broke off the reply: {reason}"))
    }

    pub fn filtered() -> Self {
        Failure::Declined("its content filter stopped the reply".into())
    }

    pub fn oversized(what: &str, max_bytes: usize) -> Self {
        Failure::Oversized(format!("{what} is over {} MiB", max_bytes >> 20))
    }

    /// From the body of an answer whose status is not a success.
    pub fn from_status(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let Ok(json) = serde_json::from_str::<Value>(body) else {
            return Failure::Reported { status: Some(status), message: body.into(), retry_after };
        };
        // Gemini wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        // OpenAI tells of an empty account under a 429, which waiting does not mend.
        let status = named_status(error).filter(|named| *named == 402).unwrap_or(status);
        Failure::Reported { status: Some(status), message: message_in(error), retry_after }
    }

    /// From an `error` object that came under a 200.
    pub fn from_event(error: &Value) -> Self {
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = code.filter(|code| (400..600).contains(code)).or(named_status(error));
        Failure::Reported { status, message: message_in(error), retry_after: None }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Failure::Unreachable(_) | Failure::Broken(_) => true,
            Failure::Foreign(_) | Failure::Declined(_) | Failure::Oversized(_) => false,
            Failure::Reported { status, .. } => {
                matches!(status, None | Some(408 | 429 | 500 | 502..)) && !self.is_overflow()
            }
        }
    }

    /// Whether another request would have fared no better.
    pub fn is_the_providers(&self) -> bool {
        let is_the_accounts = self.is(401, BAD_KEY_PHRASES) || self.is(402, NO_CREDIT_PHRASES);
        is_the_accounts || self.is_transient() || matches!(self, Failure::Foreign(_))
    }

    fn is_overflow(&self) -> bool {
        self.is(413, OVERFLOW_PHRASES)
    }

    /// Whether the provider reported this status, or any of these phrases under another.
    fn is(&self, expected: u16, phrases: &[&str]) -> bool {
        let Failure::Reported { status, message, .. } = self else { return false };
        let message = message.to_lowercase();
        *status == Some(expected) || phrases.iter().any(|phrase| message.contains(phrase))
    }

    /// One short line for a person. A server may echo the key, so that is taken out.
    pub fn reason(&self, endpoint: &Endpoint) -> String {
        let mut text = match self {
            Failure::Reported { status: Some(status), message, .. } => {
                format!("HTTP {status} {message}")
            }
            Failure::Reported { message: text, .. }
            | Failure::Unreachable(text)
            | Failure::Broken(text)
            | Failure::Foreign(text)
            | Failure::Oversized(text)
            | Failure::Declined(text) => text.clone(),
        };
        if let Some(key) = &endpoint.key {
            text = text.replace(key, "[key]");
        }
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        line.chars().take(MAX_REASON_CHARS).collect()
    }

    /// The error to end on, when there will be no further attempt.
    pub fn into_error(self, endpoint: &Endpoint, attempts: u32) -> Error {
        let reason = self.reason(endpoint);
        let address = endpoint.address();
        match (&self, endpoint.key_variable.clone()) {
            (Failure::Unreachable(_), _) => Error::Unreachable { address, reason },
            (Failure::Foreign(_), _) => Error::NotACompletion { address, reason },
            (Failure::Oversized(_), _) => Error::TooLarge { reason },
            (_, Some(variable)) if self.is(401, BAD_KEY_PHRASES) => {
                Error::KeyRefused { variable, reason }
            }
            (_, Some(variable)) if self.is(402, NO_CREDIT_PHRASES) => {
                Error::NoCredit { variable, reason }
            }
            _ if self.is_overflow() => Error::ContextOverflow { reason },
            _ if self.is_transient() => Error::Unavailable { attempts, reason },
            _ => Error::Refused { reason },
        }
    }
}

fn named_status(error: &Value) -> Option<u16> {
    let is_named = |name: &str| error["code"] == name || error["type"] == name;
    EVENT_STATUSES.iter().find(|(name, _)| is_named(name)).map(|(_, status)| *status)
}

fn message_in(error: &Value) -> String {
    let message = error["message"].as_str().or(error.as_str());
    // OpenRouter's own message is a stock phrase; the upstream provider's is in the metadata.
    match (message, error["metadata"]["raw"].as_str()) {
        (Some(message), Some(upstream)) => format!("{message}: {upstream}"),
        (Some(message), None) => message.to_owned(),
        (None, _) => error.to_string(),
    }
}
