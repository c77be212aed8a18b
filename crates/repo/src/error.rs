//! The crate's error type, and the hints that tell the user how to fix an error.

use std::io;
use std::path::{Path, PathBuf};

/// Why an operation on a repository failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not in a git repository", .0.display())]
    NotARepository(PathBuf),
    #[error("git could not be started: {0}")]
    NoGit(io::Error),
    #[error("git {command} failed: {message}")]
    Git { command: String, message: String },
    #[error("git filters some files here through `{0}`, which is not installed")]
    NoFilter(String),
    #[error("{0}")]
    HookRefused(String),
    #[error("the patch does not apply: {0}")]
    DoesNotApply(String),
    #[error("{} would be overwritten, and git does not track it", .0.display())]
    InTheWay(PathBuf),
    #[error("{cause}. Some files could not be put back; the originals are in {}", originals.display())]
    HalfDelivered { cause: Box<Error>, originals: PathBuf },
    #[error("an in-place run is using this working tree")]
    Busy,
    /// The request cannot be met in the repository's current state. `hint` says what to change.
    #[error("{problem}")]
    Usage { problem: String, hint: String },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Sandbox(#[from] proofmark_exec::Error),
}

impl Error {
    pub(crate) fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage { problem: problem.into(), hint: hint.into() }
    }

    /// What the user can do about the error, if anything.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotARepository(_) => "Go to your project's folder, or run `git init` in it.",
            Self::NoGit(_) => "Install git 2.25 or later.",
            Self::NoFilter(program) if program == "git-lfs" => {
                "Install Git LFS, as with `sudo apt install git-lfs`."
            }
            Self::NoFilter(_) => "Install it, or remove its `filter` section from your git config.",
            Self::DoesNotApply(_) => "A patch must be a `git diff` against the base.",
            Self::HalfDelivered { .. } => "Copy them into the working tree.",
            Self::Busy => "Wait for it to end.",
            Self::Usage { hint, .. } => hint,
            Self::Sandbox(error) => return error.hint(),
            Self::Git { .. } | Self::HookRefused(_) | Self::InTheWay(_) | Self::File { .. } => {
                return None;
            }
        };
        Some(hint.into())
    }

    /// Whether the user asked for something that cannot be done, as opposed to something having
    /// failed.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::NotARepository(_) | Self::Usage { .. })
    }
}

/// Whether `text` says that a disk is full, in the words of libc, Node, git or SQLite.
pub fn mentions_full_disk(text: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "no space left",
        "disk quota exceeded",
        "enospc:",
        "edquot:",
        "out of diskspace",
        "disk may be full",
        "disk is full",
    ];
    let text = text.to_lowercase();
    SIGNS.iter().any(|sign| text.contains(sign))
}

/// Adds the path of the file to an I/O error.
pub(crate) trait PathContext<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T> PathContext<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::File { path: path.as_ref().to_owned(), source })
    }
}
