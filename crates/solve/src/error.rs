#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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
            Self::Agent(error) => error.hint(),
            Self::Gate(error) => error.hint(),
            Self::Repository(error) => error.hint(),
        }
    }

    /// Whether the person asked for something that cannot be done, as opposed to a failure.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Agent(_) => false,
            Self::Gate(error) => error.is_usage(),
            Self::Repository(error) => error.is_usage(),
        }
    }
}
