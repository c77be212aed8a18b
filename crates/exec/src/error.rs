use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no sandbox works on this machine: {0}")]
    Unavailable(String),
    #[error("the sandbox did not start: {0}")]
    Start(String),
    /// Landlock cannot protect anything inside a writable folder.
    #[error("Landlock cannot hide {} from commands, since the workspace holds it", .0.display())]
    CannotHide(PathBuf),
    #[error("the sandbox stopped answering: {0}")]
    Lost(#[from] io::Error),
    /// One request failed, such as a read of a missing file. The sandbox is still usable.
    #[error("{0}")]
    Request(String),
    /// The file to read does not exist. The sandbox is still usable.
    #[error("{0} does not exist")]
    NotFound(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unavailable(_) | Self::Start(_) => {
                "Install bubblewrap 0.11 or later. To run unconfined, set `mode = \"off\"` under \
                 [sandbox] in ~/.config/proofmark/config.toml."
            }
            Self::CannotHide(_) => "Work in a folder that does not hold it, or install bubblewrap.",
            _ => return None,
        };
        Some(hint.into())
    }
}
