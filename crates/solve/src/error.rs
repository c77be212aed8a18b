//! The crate's errors, and the hint that each gives the user.

use std::io;
use std::path::{Path, PathBuf};

use proofmark_agent::Limit;

use crate::Role;

/// Why a run, or an operation on its journal, failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that cannot be done as asked.
    #[error("{problem}")]
    Usage { problem: String, hint: String },
    #[error("a check runs `{0}`, which is not on PATH")]
    MissingProgram(String),
    #[error("the agent edited {}, a repository of its own, and no patch can hold that", .0.display())]
    EditedRepository(PathBuf),
    #[error("{backend} failed: {problem}")]
    External { backend: String, problem: String },
    #[error("the {role} gave no usable answer: {problem}")]
    Unusable { role: Role, problem: String },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("line {line} of {} is damaged", path.display())]
    JournalDamaged { path: PathBuf, line: usize },
    #[error("{} has format version {version}, which this Proofmark cannot read", path.display())]
    JournalVersion { path: PathBuf, version: u32 },
    #[error(transparent)]
    Agent(#[from] proofmark_agent::Error),
    #[error(transparent)]
    Gate(#[from] proofmark_gate::Error),
    #[error(transparent)]
    Repository(#[from] proofmark_repo::Error),
}

impl Error {
    pub(crate) fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage { problem: problem.into(), hint: hint.into() }
    }

    pub(crate) fn external(backend: &str, problem: String) -> Self {
        Self::External { backend: backend.into(), problem }
    }

    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }

    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Usage { hint, .. } => hint,
            Self::MissingProgram(_) => "Check its spelling, or install it.",
            Self::EditedRepository(_) => {
                "Those edits are still there. Keep or undo them, and leave out --in-place."
            }
            Self::External { .. } => "Check that it runs on its own here, and is logged in.",
            Self::Unusable { .. } => "Try a stronger model in that role.",
            Self::File { .. } => "Check that the folder is writable and has room.",
            Self::JournalDamaged { .. } => "Delete that line and those after it.",
            Self::JournalVersion { .. } => "Upgrade Proofmark.",
            Self::Agent(error) => return error.hint(),
            Self::Gate(error) => return error.hint(),
            Self::Repository(error) => return error.hint(),
        };
        Some(hint.into())
    }

    /// Whether the user can correct this by changing the command or the config.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Gate(error) => error.is_usage(),
            Self::Repository(error) => error.is_usage(),
            other => matches!(other, Self::Usage { .. } | Self::MissingProgram(_)),
        }
    }
}

impl From<proofmark_exec::Error> for Error {
    fn from(error: proofmark_exec::Error) -> Self {
        Self::Agent(error.into())
    }
}

/// Why a step of a run has no result: a limit was reached, or something failed.
pub(crate) enum StepError {
    Limit(Limit),
    Failed(Error),
}

pub(crate) type StepResult<T> = Result<T, StepError>;

impl<E: Into<Error>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
