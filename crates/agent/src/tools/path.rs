//! Resolves a path that the model wrote in a tool's arguments.

use std::fmt;
use std::path::{Path, PathBuf};

use proofmark_exec::Sandbox;
use serde::Deserialize;

/// A path from the model. It may start with `$PROOFMARK_SCRATCH`, which is the prompt's only name
/// for the scratch folder, or with `~` or `$HOME`. These are expanded, since otherwise a write to
/// `~/file` would create a folder named `~`.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct ToolPath(String);

impl ToolPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn resolve(&self, sandbox: &Sandbox) -> PathBuf {
        let path = Path::new(&self.0);
        let expand = |names: &[&str], folder: &Path| {
            names.iter().find_map(|name| Some(folder.join(path.strip_prefix(name).ok()?)))
        };
        expand(&["$PROOFMARK_SCRATCH", "${PROOFMARK_SCRATCH}"], sandbox.scratch())
            .or_else(|| expand(&["~", "$HOME", "${HOME}"], sandbox.variable("HOME")?.as_ref()))
            .unwrap_or_else(|| path.to_owned())
    }
}

impl fmt::Display for ToolPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
