//! The crate's error type.

use std::io;
use std::path::{Path, PathBuf};

/// Why a benchmark or pilot operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that cannot be done as asked.
    #[error("{problem}")]
    Usage { problem: String, hint: String },
    #[error("{problem}")]
    Failed { problem: String, hint: Option<String> },
    /// The container engine cannot run any attempt. The run stops, and no attempt is marked as
    /// failed.
    #[error("{problem}")]
    Engine { problem: String, hint: String },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    /// `kubectl` refused to create an object, because one of that name exists.
    #[error("kubectl create failed: {0}")]
    AlreadyExists(String),
    /// The relay's pod is gone from the cluster, and with it the attempts that it held.
    #[error("the relay's pod was evicted or its node lost")]
    RelayLost,
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Gate(#[from] proofmark_gate::Error),
    #[error(transparent)]
    Repository(#[from] proofmark_repo::Error),
    #[error(transparent)]
    Sandbox(#[from] proofmark_exec::Error),
}

impl Error {
    pub(crate) fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage { problem: problem.into(), hint: hint.into() }
    }

    pub(crate) fn failed(problem: impl Into<String>) -> Self {
        Self::Failed { problem: problem.into(), hint: None }
    }

    pub(crate) fn engine(problem: impl ToString, hint: &str) -> Self {
        Self::Engine { problem: problem.to_string(), hint: hint.into() }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self::Failed { problem: self.to_string(), hint: Some(hint.into()) }
    }

    /// Turns this error into a usage error with the same message.
    pub(crate) fn into_usage(self, hint: impl Into<String>) -> Self {
        Self::usage(self.to_string(), hint)
    }

    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Usage { hint, .. } | Self::Engine { hint, .. } => Some(hint.clone()),
            Self::Failed { hint, .. } => hint.clone(),
            Self::Gate(error) => error.hint(),
            Self::Repository(error) => error.hint(),
            Self::Sandbox(error) => error.hint(),
            Self::File { .. } | Self::AlreadyExists(_) | Self::RelayLost | Self::Interrupted => {
                None
            }
        }
    }

    /// Whether the user asked for something that cannot be done, as opposed to a failure.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Gate(error) => error.is_usage(),
            other => matches!(other, Self::Usage { .. }),
        }
    }
}

/// Adds to an I/O error the path, or the name of the program, that it is about.
pub(crate) trait PathContext<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> PathContext<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::File { path: path.as_ref().to_owned(), source: source.into() })
    }
}
