//! The crate's error type, and the hints that tell the user how to fix an error.

use std::io;
use std::path::PathBuf;

/// Why a sandbox could not start, or could not serve a request.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no sandbox works on this machine: {0}")]
    Unavailable(String),
    #[error("the sandbox did not start: {0}")]
    Start(String),
    /// The workspace contains a path that must be hidden. Landlock cannot protect anything inside a
    /// writable folder.
    #[error("Landlock cannot hide {} from commands, since the workspace holds it", .0.display())]
    CannotHide(PathBuf),
    #[error("Landlock cannot hide the secrets in {} from an agent that works in this folder", .0.display())]
    CannotHideSecrets(PathBuf),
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
    /// What the user can do about the error, if anything.
    pub fn hint(&self) -> Option<String> {
        const CONFIG: &str = "under [sandbox] in ~/.config/proofmark/config.toml";
        let otherwise = match self {
            Self::Unavailable(_) | Self::Start(_) => {
                format!("To run unconfined, set `mode = \"off\"` {CONFIG}.")
            }
            Self::CannotHide(_) => "Or work in a folder that does not hold it.".into(),
            Self::CannotHideSecrets(file) => format!(
                "Or use `proofmark solve`, which works in a copy. To let commands read the file, set \
                 `allow_read = [{file:?}]` {CONFIG}; its secrets are still redacted from their output."
            ),
            _ => return None,
        };
        Some(format!("{}\n{otherwise}", crate::bubblewrap_setup_hint()))
    }
}
