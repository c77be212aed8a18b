//! How the harness stores its records.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::error::At;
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

/// A record with a `schema_version`, unless that is past `newest`.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    match read_json::<Versioned>(path)?.schema_version {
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

/// Each line that is a `T`. A killed writer may have left a last one that is not.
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

/// By rename, so that a file that is there is whole.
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

/// Everything under `folder` but folders, by its path from there, in order.
pub fn under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.at(folder)?;
        if !entry.file_type().is_dir() {
            paths.extend(entry.path().strip_prefix(folder).map(PathBuf::from));
        }
    }
    Ok(paths)
}

/// Copies the files at `paths`, which lead from either folder.
pub fn copy(paths: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    paths.iter().try_for_each(|path| {
        make_parent(&to.join(path))?;
        fs::copy(from.join(path), to.join(path)).map(drop).at(from.join(path))
    })
}

/// Refuses a folder that holds anything but the `own` files of a start that was cut short.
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

/// Keeps other processes from working in `folder`, until the file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = create(&folder.join(LOCK))?;
    file.try_lock().map_err(|_| {
        let problem = format!("another process is working in {}", folder.display());
        Error::usage(problem, "Wait for it to end.")
    })?;
    Ok(file)
}

/// Whether an id from outside can name a folder.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-+".contains(letter);
    name.len() <= 200
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(is_plain)
}
