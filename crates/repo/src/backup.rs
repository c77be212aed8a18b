//! Copies of the user's ignored files, such as `.env` and a database, which no snapshot holds.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::error::At;
use crate::folders::{self, Mirror};
use crate::{Ignored, Repository, Result};

/// What is copied before each turn of an agent: the smallest files first, up to these.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: u64 = 128 << 20;

/// Files by their path from the root.
pub(crate) type Listing = BTreeMap<PathBuf, Metadata>;

pub struct Backup {
    root: PathBuf,
    folder: PathBuf,
}

impl Backup {
    /// The one in `folder`, which may be empty or missing.
    pub fn at(repository: &Repository, folder: PathBuf) -> Self {
        Self { root: repository.root().into(), folder }
    }

    /// Copies as much of `ignored` as can be afforded before every turn.
    pub fn take_small(&self, ignored: &[Ignored]) -> Result<()> {
        let mut files = Vec::from_iter(self.originals(ignored));
        files.sort_by_key(|(_, found)| found.len());
        let mut bytes = 0;
        let mut small = files.iter().take(MOST_FILES).take_while(|(_, found)| {
            bytes += found.len();
            bytes <= MOST_BYTES
        });
        small.try_for_each(|(path, _)| self.save(path))
    }

    /// The files in the working tree that `ignored` stands for, but for what a tool can make again.
    pub(crate) fn originals(&self, ignored: &[Ignored]) -> Listing {
        let own = ignored.iter().filter(|entry| entry.is_irreplaceable());
        own.flat_map(|entry| list(&self.root, &entry.path, crate::ignored::is_replaceable))
            .collect()
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        Mirror::LENIENT.copy(&self.root.join(path), &self.folder.join(path))
    }

    pub(crate) fn copies(&self) -> Listing {
        list(&self.folder, Path::new(""), |_| false).collect()
    }

    /// The files that are no longer as they were copied.
    pub fn changed(&self) -> Vec<PathBuf> {
        let differs = |(path, copy): &(PathBuf, Metadata)| !is_same(&self.root.join(path), copy);
        self.copies().into_iter().filter(differs).map(|(path, _)| path).collect()
    }

    /// Drops the copies that no undo will need, and returns the rest.
    pub fn keep_changed(&self, is_users_save: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let mut changed = self.changed();
        changed.retain(|path| !is_users_save(&self.root.join(path)));
        for path in self.copies().into_keys().filter(|path| changed.binary_search(path).is_err()) {
            folders::remove(&self.folder.join(path))?;
        }
        changed.is_empty().then(|| self.discard()).transpose()?;
        Ok(changed)
    }

    /// Puts back each changed file that nobody has written `since`, and returns those. What they
    /// held goes to the folder `displaced`.
    pub fn put_back_older_than(&self, since: SystemTime, displaced: &Path) -> Result<Vec<PathBuf>> {
        let mut changed = self.changed();
        changed.retain(|path| !crate::ignored::has_file_newer(&self.root.join(path), since));
        changed.iter().try_for_each(|path| self.put_back(path, Some(displaced)))?;
        Ok(changed)
    }

    /// Makes a file what its copy is, or removes it if it has none.
    pub(crate) fn put_back(&self, path: &Path, displaced: Option<&Path>) -> Result<()> {
        // A link or a file may have taken the place of one of its folders.
        let in_the_way = path.ancestors().filter(|it| *it != Path::new("")).filter(|it| {
            *it == path || self.root.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir())
        });
        let outermost = in_the_way.last().unwrap_or(path);
        let file = self.root.join(outermost);
        if let Some(folder) = displaced.filter(|_| file.symlink_metadata().is_ok()) {
            Mirror::LENIENT.copy(&file, &folder.join(outermost))?;
        }
        folders::remove(&file)?;
        Mirror::EXACT.copy(&self.folder.join(path), &self.root.join(path))
    }

    /// Gives a file other content, with the mode that it has.
    pub(crate) fn cover(&self, path: &Path, content: &str) -> Result<()> {
        let has_copy = self.folder.join(path).is_file();
        has_copy.then(|| fs::write(self.root.join(path), content).at(path)).transpose().map(drop)
    }

    pub fn discard(&self) -> Result<()> {
        folders::remove(&self.folder)
    }
}

/// A link's copy has a time of its own, so it is compared by its length.
pub(crate) fn is_same(file: &Path, like: &Metadata) -> bool {
    match like.is_symlink() {
        true => file.symlink_metadata().is_ok_and(|it| it.is_symlink() && it.len() == like.len()),
        false => folders::has_stamp(file, like),
    }
}

/// The files and links under `top/part` that can be read, by their path from `top`.
fn list(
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
