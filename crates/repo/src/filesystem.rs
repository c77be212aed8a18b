//! Copies and removes files and folders without following links.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use proofmark_exec::status_change_time;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, statvfs, utimensat};
use walkdir::WalkDir;

use crate::Result;
use crate::error::PathContext;

/// Removes whatever is at `path`, even where a command left it read-only.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(found) if !found.is_dir() => fs::remove_file(path).at(path),
        Ok(_) if fs::remove_dir_all(path).is_ok() => Ok(()),
        Ok(_) => {
            fs::set_permissions(path, Permissions::from_mode(0o700)).at(path)?;
            for entry in fs::read_dir(path).at(path)? {
                remove(&entry.at(path)?.path())?;
            }
            fs::remove_dir(path).at(path)
        }
    }
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, content).at(path)
}

/// Writes `value` as JSON through a temporary file and a rename, so that the file is never
/// half-written.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let draft = path.with_extension("draft");
    write(&draft, serde_json::to_vec(value).map_err(Into::into).at(&draft)?)?;
    fs::rename(&draft, path).at(path)
}

/// A file name made from the current time. Such names sort chronologically.
pub fn timestamp_name() -> String {
    format!("{:020}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

/// Creates each of `folders` under `root`, unless something is in its place.
pub fn create_missing_folders(root: &Path, folders: &[PathBuf]) -> Result<()> {
    let is_free =
        |it: &&PathBuf| !is_obstructed(root, it) && root.join(it).symlink_metadata().is_err();
    folders.iter().filter(is_free).try_for_each(|it| fs::create_dir_all(root.join(it)).at(it))
}

/// Whether a write to `root/relative` would go through a link or a file.
pub fn is_obstructed(root: &Path, relative: &Path) -> bool {
    let mut parents = relative.ancestors().skip(1).filter(|parent| *parent != Path::new(""));
    parents.any(|parent| fs::symlink_metadata(root.join(parent)).is_ok_and(|found| !found.is_dir()))
}

/// The free space on the folder's file system, or `None` if that does not count its blocks.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The current time on the coarse clock that timestamps the files in `folder`.
pub fn clock(folder: &Path) -> Result<SystemTime> {
    tempfile::tempfile_in(folder).and_then(|file| file.metadata()?.modified()).at(folder)
}

/// The files under `top` that were written at or after `moment`, relative to `top`.
pub fn written_since(top: &Path, moment: SystemTime) -> BTreeSet<PathBuf> {
    let files = WalkDir::new(top).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    // By ctime, because a copy can keep the modification time of its source.
    let written =
        files.filter(|it| it.metadata().is_ok_and(|it| status_change_time(&it) >= moment));
    written.filter_map(|it| Some(it.path().strip_prefix(top).ok()?.into())).collect()
}

/// Marks a file as just modified, if it exists.
pub fn touch(path: &Path) {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    let _ = utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW);
}

/// Options for making a target equal to a source file or folder. Only the files that differ are
/// rewritten.
pub struct CopyOptions<'a> {
    /// Absolute links into the first folder are rewritten to point into the second.
    pub relocate: Option<(&'a Path, &'a Path)>,
    /// Names of entries to leave out, at any depth.
    pub skip: &'a [&'a str],
    /// Whether to skip files that are unreadable, or that are deleted during the copy.
    pub is_lenient: bool,
}

impl CopyOptions<'_> {
    pub const EXACT: Self = Self { relocate: None, skip: &[], is_lenient: false };
    pub const LENIENT: Self = Self { is_lenient: true, ..Self::EXACT };

    pub fn copy(&self, source: &Path, target: &Path) -> Result<()> {
        let Ok(wanted) = fs::symlink_metadata(source) else { return remove(target) };
        if wanted.is_dir() {
            if !fs::symlink_metadata(target).is_ok_and(|present| present.is_dir()) {
                remove(target)?;
                fs::create_dir_all(target).at(target)?;
            }
            return self.copy_entries(source, target);
        }
        if wanted.is_file() && has_same_metadata(target, &wanted) {
            return Ok(());
        }
        remove(target)?;
        make_parent(target)?;
        if wanted.is_symlink() {
            let Some(mut link_target) = self.read(fs::read_link(source)).at(source)? else {
                return Ok(());
            };
            if let Some((from, to)) = self.relocate
                && let Ok(inside) = link_target.strip_prefix(from)
            {
                link_target = to.join(inside);
            }
            symlink(link_target, target).at(target)?;
        } else if wanted.is_file() {
            match self.read(copy_file(source, target, &wanted)) {
                Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                    return Err(error).at(target);
                }
                copied => copied.at(source)?,
            };
        }
        Ok(())
    }

    fn copy_entries(&self, source: &Path, target: &Path) -> Result<()> {
        let names = |folder: &Path| -> io::Result<Vec<_>> {
            fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
        };
        let mut wanted = self.read(names(source)).at(source)?.unwrap_or_default();
        wanted.retain(|name| !self.skip.iter().any(|skipped| name == skipped));
        wanted.sort();
        for extra in
            names(target).at(target)?.iter().filter(|name| wanted.binary_search(name).is_err())
        {
            remove(&target.join(extra))?;
        }
        wanted.iter().try_for_each(|name| self.copy(&source.join(name), &target.join(name)))
    }

    fn read<T>(&self, attempt: io::Result<T>) -> io::Result<Option<T>> {
        match attempt {
            Err(error)
                if self.is_lenient && matches!(error.kind(), NotFound | PermissionDenied) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

/// Whether the file at `path` has the size, time and mode of `like`.
pub fn has_same_metadata(path: &Path, like: &Metadata) -> bool {
    let stamp = |file: &Metadata| (file.len(), file.modified().ok(), file.permissions().mode());
    fs::symlink_metadata(path).is_ok_and(|present| stamp(&present) == stamp(like))
}

/// Copies a file with its permissions and its modification time, which git and build tools rely on.
fn copy_file(source: &Path, target: &Path, original: &Metadata) -> io::Result<()> {
    reflink_copy::reflink_or_copy(source, target)?;
    fs::set_permissions(target, original.permissions())?;
    File::open(target)?.set_modified(original.modified()?)
}
