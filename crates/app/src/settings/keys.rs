//! Provider API keys, from environment variables or from the files saved during first-time setup.

use std::fs;
use std::path::PathBuf;

use crate::Result;
use crate::atomic_write::save_privately;
use crate::paths::state_folder;

/// Looks up an environment variable, or else the saved key of that name. A secret value is
/// registered for redaction.
pub fn variable(name: &str) -> Option<String> {
    let saved = || {
        proofmark_model::key_variables().find(|known| *known == name)?;
        fs::read_to_string(folder().ok()?.join(name)).ok()
    };
    let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty()).or_else(saved);
    value.inspect(|value| proofmark_secrets::learn_variable(name, value))
}

/// Registers every secret in this process's environment for redaction.
pub fn learn_variables() {
    for (name, value) in std::env::vars_os() {
        proofmark_secrets::learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
}

/// Saves a key. Only the user can read the file, and the sandbox hides its folder.
pub fn save(variable: &str, key: &str) -> Result<PathBuf> {
    let path = folder()?.join(variable);
    save_privately(&path, key).map(|()| path)
}

fn folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("keys"))
}
