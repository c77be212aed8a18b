use std::io;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no sandbox works on this machine: {0}")]
    Unavailable(String),
    #[error("the sandbox did not start: {0}")]
    Start(String),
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
        matches!(self, Self::Unavailable(_) | Self::Start(_)).then(|| {
            "Install bubblewrap 0.11 or later. To run unconfined, set `mode = \"off\"` under \
             [sandbox] in ~/.config/proofmark/config.toml."
                .into()
        })
    }
}
