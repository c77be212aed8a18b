//! Where Proofmark keeps its own files.

use std::path::{Path, PathBuf};

use proofmark_repo::StorageFolders;

use crate::{CommandError, Result};

/// The folder of conversation logs.
pub fn conversations(folders: &StorageFolders) -> PathBuf {
    folders.state.join("conversations")
}

/// The folder of the journals of `solve` runs.
pub fn journals(folders: &StorageFolders) -> PathBuf {
    folders.state.join("journals")
}

/// The folder of the receipts that `--out` did not put elsewhere.
pub fn receipts(folders: &StorageFolders) -> PathBuf {
    folders.state.join("runs")
}

/// Resolves a path from a config file: relative to that file's `folder`, or with `~` to the home
/// folder.
pub fn configured_path(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(CommandError::at(Path::new("our own program")))
}

pub fn config_folder() -> Result<PathBuf> {
    own_folder("XDG_CONFIG_HOME", ".config")
}

pub fn state_folder() -> Result<PathBuf> {
    own_folder("XDG_STATE_HOME", ".local/state")
}

pub fn cache_folder() -> Result<PathBuf> {
    own_folder("XDG_CACHE_HOME", ".cache")
}

fn own_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let parent = named.or_else(|| Some(std::env::home_dir()?.join(under_home)));
    let missing =
        || CommandError::usage("there is no home folder", format!("Set HOME or {variable}."));
    Ok(parent.ok_or_else(missing)?.join("proofmark"))
}
