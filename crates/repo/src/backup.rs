//! Copies of the user's ignored files, such as `.env` and a database, which no snapshot holds.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::folders::{self, Mirror};
use crate::{Ignored, Repository, Result};

/// What is copied before each turn of an agent: the smallest files first, up to these.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: u64 = 128 << 20;
const MOST_LINKS: usize = 20_000;

/// Files by their path from the root.
pub(crate) type Listing = BTreeMap<PathBuf, Metadata>;

pub struct Backup {
    root: PathBuf,
    pub folder: PathBuf,
}

impl Backup {
    /// The one in `folder`, which may be empty or missing.
    pub fn at(repository: &Repository, folder: PathBuf) -> Self {
        Self { root: repository.root().into(), folder }
    }

    /// Copies as many as can be afforded before every turn. The rest get a hard link, which costs
    /// nothing and outlasts a deletion, though not a write.
    pub fn save_within_budget(&self, files: Listing) -> Result<()> {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, found)| found.len());
        let mut bytes = 0;
        for (number, (path, found)) in files.iter().enumerate().take(MOST_LINKS) {
            bytes += found.len();
            if number < MOST_FILES && bytes <= MOST_BYTES {
                self.save(path)?;
            } else {
                folders::make_parent(&self.folder.join(path))?;
                // It fails from one file system to another.
                let _ = fs::hard_link(self.root.join(path), self.folder.join(path));
            }
        }
        Ok(())
    }

    /// Those of `paths` that are files or links in the working tree.
    pub fn stamps(&self, paths: impl Iterator<Item = PathBuf>) -> Listing {
        let found =
            paths.filter_map(|path| Some((self.root.join(&path).symlink_metadata().ok()?, path)));
        found
            .filter(|it| it.0.is_file() || it.0.is_symlink())
            .map(|(found, path)| (path, found))
            .collect()
    }

    pub fn forget(&self, path: &Path) -> Result<()> {
        folders::remove(&self.folder.join(path))
    }

    /// Gives one copy to `folder`.
    pub fn hand_over(&self, path: &Path, folder: &Path) -> Result<()> {
        Mirror::EXACT.copy(&self.folder.join(path), &folder.join(path))
    }

    /// The files in the working tree that `ignored` stands for, but for what a tool can make again.
    pub fn originals(&self, ignored: &[Ignored]) -> Listing {
        let own = ignored.iter().filter(|entry| entry.is_irreplaceable());
        own.flat_map(|entry| list(&self.root, &entry.path, crate::ignored::is_replaceable))
            .collect()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Mirror::LENIENT.copy(&self.root.join(path), &self.folder.join(path))
    }

    pub fn copies(&self) -> Listing {
        list(&self.folder, Path::new(""), |_| false).collect()
    }

    /// The files that are no longer as they were copied.
    pub fn changed(&self) -> Vec<PathBuf> {
        let differs = |(path, copy): &(PathBuf, Metadata)| !is_same(&self.root.join(path), copy);
        self.copies().into_iter().filter(differs).map(|(path, _)| path).collect()
    }

    /// Drops the copies that no undo will need, and returns the rest.
    pub fn keep_changed(&self) -> Result<Vec<PathBuf>> {
        let (unchanged, changed): (Vec<_>, Vec<_>) = self
            .copies()
            .into_iter()
            .partition(|(path, copy)| is_same(&self.root.join(path), copy));
        match changed.is_empty() {
            true => folders::remove(&self.folder)?,
            false => unchanged.iter().try_for_each(|(path, _)| self.forget(path))?,
        }
        Ok(changed.into_iter().map(|(path, _)| path).collect())
    }

    /// Makes a file what its copy is, or removes it if it has none.
    pub fn put_back(&self, path: &Path, displaced: Option<&Path>) -> Result<()> {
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
}

/// A link's copy has a time of its own, so it is compared by its length.
pub fn is_same(file: &Path, like: &Metadata) -> bool {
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
