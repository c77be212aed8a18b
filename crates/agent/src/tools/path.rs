//! A path as the model writes it.

use std::fmt;
use std::path::{Path, PathBuf};

use proofmark_exec::Sandbox;
use serde::Deserialize;

/// May start with `$PROOFMARK_SCRATCH`, the only name that the prompt gives the scratch folder.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct ToolPath(String);

impl ToolPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn resolve(&self, sandbox: &Sandbox) -> PathBuf {
        let path = Path::new(&self.0);
        ["$PROOFMARK_SCRATCH", "${PROOFMARK_SCRATCH}"]
            .iter()
            .find_map(|variable| path.strip_prefix(variable).ok())
            .map_or_else(|| path.to_owned(), |rest| sandbox.scratch().join(rest))
    }
}

impl fmt::Display for ToolPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
