//! Provider keys: from the environment, or else as the person saved them on a first start.

use std::fs;
use std::path::PathBuf;

use crate::Result;
use crate::atomic_write::save_privately;
use crate::paths::state_folder;

pub fn variable(name: &str) -> Option<String> {
    let saved = || {
        proofmark_model::key_variables().find(|known| *known == name)?;
        fs::read_to_string(folder().ok()?.join(name)).ok()
    };
    let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty()).or_else(saved);
    value.inspect(|value| proofmark_secrets::learn_variable(name, value))
}

/// Has every secret among our own variables redacted from now on.
pub fn learn_variables() {
    for (name, value) in std::env::vars_os() {
        proofmark_secrets::learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
}

/// Only the person can read the file, and the sandbox hides its folder.
pub fn save(variable: &str, key: &str) -> Result<PathBuf> {
    let path = folder()?.join(variable);
    save_privately(&path, key).map(|()| path)
}

fn folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("keys"))
}
