//! How one attempt went wrong, and what that means for the user.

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
    /// The provider said what is wrong, by its status or in an event under a 200.
    Reported { status: Option<u16>, message: String, retry_after: Option<Duration> },
}

impl Failure {
    /// From the body of an answer whose status is not a success.
    pub fn from_status(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let message = match serde_json::from_str::<Value>(body) {
            Ok(json) => message_in(json.get("error").unwrap_or(&json)),
            Err(_) => body.to_owned(),
        };
        Failure::Reported { status: Some(status), message, retry_after }
    }

    /// From an `error` object that came under a 200.
    pub fn from_event(error: &Value) -> Self {
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = code.filter(|code| (400..600).contains(code));
        Failure::Reported { status, message: message_in(error), retry_after: None }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Failure::Unreachable(_) | Failure::Broken(_) => true,
            Failure::Foreign(_) | Failure::Declined(_) => false,
            Failure::Reported { status, .. } => {
                matches!(status, None | Some(408 | 429 | 500 | 502..)) && !self.is_overflow()
            }
        }
    }

    fn is_overflow(&self) -> bool {
        let Failure::Reported { message, .. } = self else { return false };
        let message = message.to_lowercase();
        OVERFLOW_PHRASES.iter().any(|phrase| message.contains(phrase))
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
        let variable = endpoint.provider.key_variable.to_owned();
        match self {
            Failure::Unreachable(_) => Error::Unreachable { address, reason },
            Failure::Foreign(_) => Error::NotACompletion { address, reason },
            Failure::Reported { status: Some(401), .. } => Error::KeyRefused { variable, reason },
            Failure::Reported { status: Some(402), .. } => Error::NoCredit { variable, reason },
            _ if self.is_overflow() => Error::ContextOverflow { reason },
            _ if self.is_transient() => Error::Unavailable { attempts, reason },
            _ => Error::Refused { reason },
        }
    }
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
