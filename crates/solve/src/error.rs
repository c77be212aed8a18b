use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("a check runs `{0}`, which is not on PATH")]
    MissingProgram(String),
    #[error("the agent edited {}, a repository of its own, and no patch can hold that", .0.display())]
    EditedRepository(PathBuf),
    #[error(transparent)]
    Agent(#[from] proofmark_agent::Error),
    #[error(transparent)]
    Gate(#[from] proofmark_gate::Error),
    #[error(transparent)]
    Repository(#[from] proofmark_repo::Error),
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::MissingProgram(_) => Some("Check its spelling, or install it.".into()),
            Self::EditedRepository(_) => Some(
                "Those edits are still there. Keep or undo them, and leave out --in-place.".into(),
            ),
            Self::Agent(error) => error.hint(),
            Self::Gate(error) => error.hint(),
            Self::Repository(error) => error.hint(),
        }
    }

    /// Whether the person asked for something that cannot be done, as opposed to a failure.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::MissingProgram(_) => true,
            Self::Agent(_) | Self::EditedRepository(_) => false,
            Self::Gate(error) => error.is_usage(),
            Self::Repository(error) => error.is_usage(),
        }
    }
}
