//! Writes files atomically. An existing file keeps its mode, and symlinks to it stay valid.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{CommandError, Result};

pub fn save(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o666).map_err(CommandError::at(path))
}

/// Like [`save`], but a newly created file is readable only by the user.
pub fn save_privately(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o600).map_err(CommandError::at(path))
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    save_privately(path, serde_json::to_vec(value).map_err(CommandError::new)?)
}

fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let path = if path.exists() { path.canonicalize()? } else { path.to_owned() };
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(content)?;
    if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok(draft.persist(path).map(drop)?)
}
