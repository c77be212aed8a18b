//! The ways in which a tool call can fail.

use proofmark_exec as exec;

use crate::Error;
use crate::permissions::Refusal;

/// Why a tool call did not succeed.
pub(crate) enum ToolError {
    /// The model reads this message as the call's result, and may try something else.
    Recoverable(String),
    /// The permissions, a hook or the user refused the call, and no part of it ran.
    Refused(Refusal),
    /// A hook has ended the turn, for `reason`. The call's result is `ok` and `output`.
    Stopped { reason: String, ok: bool, output: String },
    /// The error ends the turn.
    Fatal(Error),
}

impl ToolError {
    pub fn not_run() -> Self {
        ToolError::Recoverable("Not run: the work was stopped first.".into())
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        ToolError::Fatal(error)
    }
}

impl From<exec::Error> for ToolError {
    fn from(error: exec::Error) -> Self {
        match error {
            exec::Error::Request(_) | exec::Error::NotFound(_) => {
                ToolError::Recoverable(error.to_string())
            }
            error => ToolError::Fatal(error.into()),
        }
    }
}
