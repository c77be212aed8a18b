//! Copies of the user's ignored files, such as `.env` and a database, which no snapshot holds.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::filesystem::{self, CopyOptions};
use crate::{IgnoredPath, Repository, Result};

/// Limits on the backup before each turn. The smallest files are copied first, and the rest are
/// hard-linked.
const MAX_FILES: usize = 2_000;
const MAX_BYTES: u64 = 128 << 20;
const MAX_LINKS: usize = 20_000;

/// The metadata of files, by their path relative to the repository's root.
pub(crate) type FileListing = BTreeMap<PathBuf, Metadata>;

/// A folder of copies of working-tree files, under the same relative paths.
pub struct Backup {
    root: PathBuf,
    pub folder: PathBuf,
}

impl Backup {
    /// The backup in `folder`, which may be empty or missing.
    pub fn at(repository: &Repository, folder: PathBuf) -> Self {
        Self { root: repository.root().into(), folder }
    }

    /// Copies as many files as the limits allow. The rest get a hard link, which is cheap and
    /// survives a deletion of the file, but not a write to it.
    pub fn save_within_budget(&self, files: FileListing) -> Result<()> {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, found)| found.len());
        let mut bytes = 0;
        for (number, (path, found)) in files.iter().enumerate().take(MAX_LINKS) {
            bytes += found.len();
            if number < MAX_FILES && bytes <= MAX_BYTES {
                self.save(path)?;
            } else {
                filesystem::make_parent(&self.folder.join(path))?;
                // A hard link across file systems fails, and the file then has no backup.
                let _ = fs::hard_link(self.root.join(path), self.folder.join(path));
            }
        }
        Ok(())
    }

    /// Those of `paths` that are files or links in the working tree.
    pub fn metadata_of(&self, paths: impl Iterator<Item = PathBuf>) -> FileListing {
        let found =
            paths.filter_map(|path| Some((self.root.join(&path).symlink_metadata().ok()?, path)));
        found
            .filter(|it| it.0.is_file() || it.0.is_symlink())
            .map(|(found, path)| (path, found))
            .collect()
    }

    pub fn forget(&self, path: &Path) -> Result<()> {
        filesystem::remove(&self.folder.join(path))
    }

    /// Copies the backup of `path` into `folder`.
    pub fn copy_to(&self, path: &Path, folder: &Path) -> Result<()> {
        CopyOptions::EXACT.copy(&self.folder.join(path), &folder.join(path))
    }

    /// The files under the `ignored` paths, except those that a tool can recreate.
    pub fn irreplaceable_files(&self, ignored: &[IgnoredPath]) -> FileListing {
        let own = ignored.iter().filter(|entry| entry.is_irreplaceable());
        own.flat_map(|entry| list_files(&self.root, &entry.path, crate::ignored::is_replaceable))
            .collect()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        CopyOptions::LENIENT.copy(&self.root.join(path), &self.folder.join(path))
    }

    pub fn copies(&self) -> FileListing {
        list_files(&self.folder, Path::new(""), |_| false).collect()
    }

    /// The files that differ from their backups.
    pub fn changed(&self) -> Vec<PathBuf> {
        let differs = |(path, copy): &(PathBuf, Metadata)| !is_same(&self.root.join(path), copy);
        self.copies().into_iter().filter(differs).map(|(path, _)| path).collect()
    }

    /// Deletes the backups of unchanged files, which no undo needs. Returns the paths of the
    /// changed ones.
    pub fn keep_changed(&self) -> Result<Vec<PathBuf>> {
        let (unchanged, changed): (Vec<_>, Vec<_>) = self
            .copies()
            .into_iter()
            .partition(|(path, copy)| is_same(&self.root.join(path), copy));
        match changed.is_empty() {
            true => filesystem::remove(&self.folder)?,
            false => unchanged.iter().try_for_each(|(path, _)| self.forget(path))?,
        }
        Ok(changed.into_iter().map(|(path, _)| path).collect())
    }

    /// Restores `path` from its backup, or deletes it if it has none. Whatever is replaced is first
    /// copied into the folder `displaced`.
    pub fn restore_file(&self, path: &Path, displaced: Option<&Path>) -> Result<()> {
        // One of the path's parent folders may have been replaced by a link or a file.
        let in_the_way = path.ancestors().filter(|it| *it != Path::new("")).filter(|it| {
            *it == path || self.root.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir())
        });
        let outermost = in_the_way.last().unwrap_or(path);
        let file = self.root.join(outermost);
        if let Some(folder) = displaced.filter(|_| file.symlink_metadata().is_ok()) {
            CopyOptions::LENIENT.copy(&file, &folder.join(outermost))?;
        }
        filesystem::remove(&file)?;
        CopyOptions::EXACT.copy(&self.folder.join(path), &self.root.join(path))
    }
}

/// Whether `file` matches the metadata `like`. A link is compared only by its length, since copying
/// a link does not keep its time.
pub fn is_same(file: &Path, like: &Metadata) -> bool {
    match like.is_symlink() {
        true => file.symlink_metadata().is_ok_and(|it| it.is_symlink() && it.len() == like.len()),
        false => filesystem::has_same_metadata(file, like),
    }
}

/// The links and readable files under `top/part`, by their path relative to `top`.
fn list_files(
    top: &Path,
    part: &Path,
    skips: fn(&Path) -> bool,
) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let walk = WalkDir::new(top.join(part)).follow_root_links(false).into_iter();
    let entries = walk.filter_entry(move |it| !skips(it.path())).flatten();
    let is_readable = |path: &Path| rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok();
    let files = entries.filter(move |it| {
        it.path_is_symlink() || it.file_type().is_file() && is_readable(it.path())
    });
    files
        .filter_map(move |it| Some((it.path().strip_prefix(top).ok()?.into(), it.metadata().ok()?)))
}
