//! The errors that a client returns, with a hint for the user about each.

use crate::credentials::KeySource;

const HOW_TO_GET_A_MODEL: &str = "\
Set DEEPSEEK_API_KEY to a key from https://platform.deepseek.com/api_keys,
or set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or another provider's key,
or pass --model local/NAME --base-url URL for any chat-completions server.";

/// Why a request produced no reply. Each error displays as one line, and none contains an API key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no model is configured")]
    NoModel,
    #[error("{problem}")]
    Setting { problem: String, hint: String },
    #[error("cannot start the HTTP client: {0}")]
    Start(String),
    #[error("cannot reach {address}: {reason}")]
    Unreachable { address: String, reason: String },
    #[error("the provider did not accept the key in {}: {reason}", key.name())]
    KeyRefused { key: KeySource, reason: String },
    #[error("{} gave no key: {reason}", key.name())]
    NoKey { key: KeySource, reason: String },
    #[error("the account behind {} is out of credit: {reason}", key.name())]
    NoCredit { key: KeySource, reason: String },
    #[error("the conversation does not fit the model's context window: {reason}")]
    ContextOverflow { reason: String },
    #[error("the provider refused the request: {reason}")]
    Refused { reason: String },
    /// `suggestion` names the nearest models in the catalogue.
    #[error("the provider refused the request: {reason}")]
    UnknownModel { reason: String, suggestion: String },
    /// The model or the provider's content filter would not answer.
    #[error("the model declined: {reason}")]
    Declined { reason: String },
    #[error("{address} did not answer in the provider's wire format: {reason}")]
    NotACompletion { address: String, reason: String },
    #[error("the provider failed {attempts} times in a row: {reason}")]
    Unavailable { attempts: u32, reason: String },
    #[error("the provider's answer is too large: {reason}")]
    TooLarge { reason: String },
    /// No request was sent, since it could have cost more than is left.
    #[error("the cost limit leaves too little for another request")]
    CostLimit,
    /// The caller asked to stop.
    #[error("the request was stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn setting(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Error::Setting { problem: problem.into(), hint: hint.into() }
    }

    /// Whether the flags, config or environment are at fault, rather than the provider.
    pub fn is_usage(&self) -> bool {
        matches!(self, Error::NoModel | Error::Setting { .. })
    }

    /// A suggestion for how the user can fix the error.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Error::NoModel => HOW_TO_GET_A_MODEL.into(),
            Error::Setting { hint, .. } => hint.clone(),
            Error::Unreachable { .. } => {
                "Check that the server is up, or name another with --base-url.".into()
            }
            Error::KeyRefused { key: KeySource::Variable(name), .. } => {
                format!("Set {name} to a valid key.")
            }
            Error::KeyRefused { key, .. } | Error::NoKey { key, .. } => {
                format!("Check that {} prints a valid key when you run it.", key.name())
            }
            Error::NoCredit { .. } => "Add credit to the account, or use another key.".into(),
            Error::UnknownModel { suggestion, .. } => suggestion.clone(),
            Error::Declined { .. } => "Reword the request in a new conversation.".into(),
            Error::ContextOverflow { .. } => {
                "Give the server a larger context, choose another model, or split the task.".into()
            }
            Error::Refused { .. } => "Check --model, --effort and --base-url.".into(),
            Error::NotACompletion { .. } => "Check --base-url; it often ends in /v1.".into(),
            Error::Unavailable { .. } => "Try again later, or choose another --model.".into(),
            Error::TooLarge { .. } => "Set `max_output_tokens`, or check --base-url.".into(),
            Error::CostLimit => "Raise --max-cost.".into(),
            Error::Start(_) | Error::Stopped => return None,
        })
    }
}
