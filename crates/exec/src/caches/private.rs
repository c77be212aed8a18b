//! Fills a private package cache. Earlier commands could write to it, so no link in it is ever
//! followed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::SystemTime;

/// Name suffixes of archives and of Go's build outputs. These files never change, so they are
/// linked instead of copied.
const IMMUTABLE: [&str; 6] = [".crate", ".zip", ".jar", ".pack", ".idx", "-d"];

/// Empties the private cache `own` except for its `kept` entries, and links to the `linked` entries
/// of the user's cache.
pub fn reset(users: &Path, own: &Path, kept: &[&str], linked: &[&str]) -> io::Result<()> {
    own.parent().map(fs::create_dir_all).transpose()?;
    make_folder(own)?;
    for entry in fs::read_dir(own)?.flatten() {
        let name = entry.file_name();
        let is_kept = kept.is_empty() || kept.iter().any(|it| name == *it);
        if !is_kept && !name.as_encoded_bytes().starts_with(STAMP.as_bytes()) {
            // An entry that a command made read-only stays. At worst, it slows a later command
            // down.
            let _ = remove(&entry.path());
        }
    }
    for name in linked.iter().filter(|name| users.join(name).exists()) {
        let _ = symlink(users.join(name), own.join(name));
    }
    Ok(())
}

/// The name prefix of the files whose modification times record when each part was last seeded.
const STAMP: &str = ".seeded-";

/// Copies the files that are new under `part` of the user's cache since the last call.
pub fn seed(users: &Path, own: &Path, part: &Path) -> io::Result<()> {
    if !users.join(part).exists() {
        return Ok(());
    }
    let stamp = own.join(format!("{STAMP}{}", part.to_string_lossy().replace('/', "-")));
    let since = stamp.symlink_metadata().and_then(|it| it.modified()).ok();
    let mut parents: Vec<_> = part.ancestors().skip(1).collect();
    parents.reverse();
    parents.iter().try_for_each(|parent| make_folder(&own.join(parent)))?;
    let began = SystemTime::now();
    let (source, target) = (users.join(part), own.join(part));
    match source.is_dir() {
        true => seed_folder(&source, &target.components().collect::<std::path::PathBuf>(), since)?,
        false => seed_file(&source, &target),
    }
    let _ = remove(&stamp);
    File::create_new(&stamp)?.set_modified(began)
}

fn seed_folder(source: &Path, target: &Path, since: Option<SystemTime>) -> io::Result<()> {
    let is_new = !target.symlink_metadata().is_ok_and(|it| it.is_dir());
    let has_changed = is_new || fs::metadata(source).and_then(|it| it.modified()).ok() >= since;
    make_folder(target)?;
    if has_changed {
        let entries = fs::read_dir(target)?.flatten().map(|entry| entry.path());
        entries.filter(|it| !it.exists()).for_each(|dangling| drop(fs::remove_file(dangling)));
    }
    for entry in fs::read_dir(source).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => {
                seed_folder(&entry.path(), &target.join(entry.file_name()), since)?
            }
            Ok(kind) if kind.is_file() && has_changed => {
                seed_file(&entry.path(), &target.join(entry.file_name()));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Copies or links one file. Errors are ignored, since the tool will download or build the file
/// again.
fn seed_file(source: &Path, target: &Path) {
    let modified = |path: &Path| path.symlink_metadata().and_then(|it| it.modified()).ok();
    if modified(target) >= modified(source) {
        return;
    }
    let _ = remove(target);
    let name = source.to_string_lossy();
    let _ = match IMMUTABLE.iter().any(|end| name.ends_with(end))
        || name.contains("/_cacache/content-")
    {
        true => symlink(source, target),
        false => fs::copy(source, target).map(drop),
    };
}

/// Makes `path` a real folder that only its owner can use, replacing any link or file there.
pub fn make_folder(path: &Path) -> io::Result<()> {
    let path = path.components().as_path();
    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        let _ = fs::remove_file(path);
        fs::create_dir(path)?;
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}
