//! Reads, writes and locks the files of runs, bundles and pilots.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::error::PathContext;
use crate::{Error, Result};

pub const LOCK: &str = ".lock";

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).at(path)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&read(path)?).at(path)
}

pub fn read_json_if_there<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    path.exists().then(|| read_json(path)).transpose()
}

/// Reads a JSON record, and refuses it if its `schema_version` is higher than `newest`.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct VersionField {
        schema_version: u32,
    }
    match read_json::<VersionField>(path)?.schema_version {
        version if version <= newest => read_json(path),
        newer => Err(Error::usage(
            format!(
                "{} has format version {newer}, which this release cannot read",
                path.display()
            ),
            "Upgrade Proofmark.",
        )),
    }
}

/// Reads the lines that parse as `T`, and skips the others, because a writer that was killed may
/// have left half a line. A missing file has no lines.
pub fn json_lines<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = T> + use<T>> {
    let file = path.exists().then(|| File::open(path)).transpose().at(path)?;
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    Ok(lines.map_while(io::Result::ok).filter_map(|line| serde_json::from_slice(&line).ok()))
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key of ours is a string") + "\n"
}

pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key of ours is a string") + "\n"
}

/// Writes a temporary file and renames it, so that `path` never holds partial content.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    let draft = path.with_added_extension("draft");
    fs::write(&draft, content).and_then(|()| fs::rename(&draft, path)).at(path)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, json(value))
}

pub fn create(path: &Path) -> Result<File> {
    make_parent(path)?;
    File::create(path).at(path)
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

/// Lists the files and links under `folder` recursively, as sorted relative paths.
pub fn list_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.at(folder)?;
        if !entry.file_type().is_dir() {
            paths.extend(entry.path().strip_prefix(folder).map(PathBuf::from));
        }
    }
    Ok(paths)
}

/// Copies the files at the relative `paths` from one folder to another.
pub fn copy(paths: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    paths.iter().try_for_each(|path| {
        make_parent(&to.join(path))?;
        fs::copy(from.join(path), to.join(path)).map(drop).at(from.join(path))
    })
}

/// Refuses a folder that is in use. The files named in `own` are allowed, because an interrupted
/// start may have left them.
pub fn require_unused(folder: &Path, own: &[&str]) -> Result<()> {
    let is_own = |name: &str| name == LOCK || own.contains(&name.trim_end_matches(".draft"));
    let holds_others = fs::read_dir(folder)
        .is_ok_and(|all| all.flatten().any(|it| !is_own(&it.file_name().to_string_lossy())));
    if holds_others || folder.is_file() {
        let problem = format!("{} is in use for something else", folder.display());
        return Err(Error::usage(problem, "Name a new or empty folder."));
    }
    Ok(())
}

/// Locks `folder` against other processes until the returned file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = create(&folder.join(LOCK))?;
    file.try_lock().map_err(|_| {
        let problem = format!("another process is working in {}", folder.display());
        Error::usage(problem, "Wait for it to end.")
    })?;
    Ok(file)
}

/// Whether a name from untrusted input is safe to use as a file or folder name.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-+".contains(letter);
    name.len() <= 200
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(is_plain)
}
