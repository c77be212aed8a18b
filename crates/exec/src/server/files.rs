//! Reads and writes single files.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::other("is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("is not a regular file"));
    }
    if metadata.len() > limit {
        let size = metadata.len();
        return Err(io::Error::other(format!("has {size} bytes, over the limit of {limit}")));
    }
    fs::read(path)
}

pub fn write(path: &Path, content: &[u8], writable: &[PathBuf]) -> io::Result<()> {
    let target = resolve(path, 0)?;
    if !writable.iter().flat_map(fs::canonicalize).any(|folder| target.starts_with(folder)) {
        let target = target.display();
        return Err(io::Error::other(format!(
            "{target} is outside the workspace and the scratch folder"
        )));
    }
    if fs::metadata(&target).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("is not a regular file"));
    }
    target.parent().map(fs::create_dir_all).transpose()?;
    fs::write(target, content)
}

/// Where a write to `path` would land, whether or not the file or its folders exist yet.
pub fn resolve(path: &Path, links_followed: u8) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name))
            if error.kind() == io::ErrorKind::NotFound && links_followed < 40 =>
        {
            let parent = resolve(parent, links_followed)?;
            match fs::read_link(parent.join(name)) {
                Ok(target) => resolve(&parent.join(target), links_followed + 1),
                Err(_) => Ok(parent.join(name)),
            }
        }
        (resolved, ..) => resolved,
    }
}
