//! The errors that end an agent's turn, with a hint for the user about each.

use std::io;
use std::path::PathBuf;

use proofmark_exec as exec;
use proofmark_model as model;

use crate::ConversationId;

/// Why an agent could not go on. Reaching a limit is not an error: see
/// [`TurnOutcome`](crate::TurnOutcome).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] model::Error),
    #[error(transparent)]
    Sandbox(exec::Error),
    #[error("the model keeps replying with nothing")]
    EmptyReplies,
    #[error("a hook stopped the agent: {0}")]
    StoppedByHook(String),
    #[error("interrupted")]
    Interrupted,
    #[error("the conversation cannot be logged: {}: {source}", path.display())]
    Log { path: PathBuf, source: io::Error },
    #[error("line {line} of {} is damaged", path.display())]
    LogDamaged { path: PathBuf, line: usize },
    #[error("{} has format version {version}, which this Proofmark cannot read", path.display())]
    LogVersion { path: PathBuf, version: u32 },
    #[error("there is no conversation {0}")]
    NoConversation(ConversationId),
    #[error("conversation {0} is in use by another process")]
    ConversationInUse(ConversationId),
    #[error("the conversation was stopped before its prompt was recorded")]
    NothingToResume,
}

impl Error {
    /// Whether this is a usage error, such as asking to resume a conversation that does not exist.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Error::NoConversation(_) | Error::ConversationInUse(_) | Error::NothingToResume
        )
    }

    /// A suggestion for how the user can fix the error.
    pub fn hint(&self) -> Option<String> {
        match self {
            Error::Model(error) => error.hint(),
            Error::Sandbox(error) => error.hint(),
            Error::EmptyReplies => Some("Try again, or choose another --model.".into()),
            Error::StoppedByHook(_) => Some("The hook printed `\"continue\": false`.".into()),
            Error::Interrupted => None,
            Error::Log { .. } => Some("Check that the folder is writable and has room.".into()),
            Error::LogDamaged { .. } => {
                Some("Delete that line and those after it, or start a new conversation.".into())
            }
            Error::LogVersion { .. } => Some("Resume it with the version that wrote it.".into()),
            Error::NoConversation(_) => Some("Use --continue for the latest one here.".into()),
            Error::ConversationInUse(_) => Some("Wait for that one to end, or stop it.".into()),
            Error::NothingToResume => Some("Give the prompt again.".into()),
        }
    }
}

impl From<exec::Error> for Error {
    fn from(error: exec::Error) -> Self {
        match error {
            exec::Error::Interrupted => Error::Interrupted,
            error => Error::Sandbox(error),
        }
    }
}
