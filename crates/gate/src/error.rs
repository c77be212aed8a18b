//! The errors that keep the gate from giving a verdict.

use std::io;
use std::path::{Path, PathBuf};

/// A reason why no verdict or receipt could be produced. A rejection is a verdict, not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that cannot be done as asked.
    #[error("{problem}")]
    Usage { problem: String, hint: String },
    #[error("there is no check to run")]
    NoCheck,
    /// The result cannot be trusted: the checks ran other code than the trial's tree, or a
    /// receipt's signature or version is not acceptable.
    #[error("{problem}")]
    Untrustworthy { problem: String, hint: String },
    #[error("`{command}` failed, but the disk is full at {}, so that shows nothing", folder.display())]
    DiskFull { command: String, folder: PathBuf },
    #[error("the test report {name} cannot be used: {problem}")]
    Report { name: String, problem: String },
    #[error("the receipt is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Signing(String),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Repository(#[from] proofmark_repo::Error),
    #[error(transparent)]
    Sandbox(#[from] proofmark_exec::Error),
}

impl Error {
    pub(crate) fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage { problem: problem.into(), hint: hint.into() }
    }

    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Usage { hint, .. } | Self::Untrustworthy { hint, .. } => Some(hint.clone()),
            Self::NoCheck => Some(
                "Name one, as in `--check \"python -m pytest\"`, or commit a proofmark.toml with \
                 `checks = [\"…\"]` under [gate]."
                    .into(),
            ),
            Self::Damaged(_) => Some("Run `proofmark gate` again for a new receipt.".into()),
            Self::Repository(error) => error.hint(),
            Self::Sandbox(error) => error.hint(),
            Self::DiskFull { .. } | Self::Report { .. } | Self::Signing(_) | Self::File { .. } => {
                None
            }
        }
    }

    /// Whether this is a mistake in what the user asked for, as opposed to a failure while doing
    /// it.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Repository(error) => error.is_usage(),
            other => matches!(other, Self::Usage { .. } | Self::NoCheck),
        }
    }
}

/// Adds the path of the file concerned to an I/O error.
pub(crate) trait PathContext<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> PathContext<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::File { path: path.as_ref().to_owned(), source: source.into() })
    }
}
