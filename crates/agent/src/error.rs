//! What ends an agent's work without an outcome.

use proofmark_exec as exec;
use proofmark_model as model;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Model(#[from] model::Error),
    #[error(transparent)]
    Sandbox(exec::Error),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// What the user can do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Error::Model(error) => error.hint(),
            Error::Sandbox(error) => error.hint(),
            Error::Interrupted => None,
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
