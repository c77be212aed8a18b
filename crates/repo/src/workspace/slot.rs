//! The pool of folders that workspaces are built in. Reusing a checkout is far quicker than
//! making one.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use proofmark_exec::{Layout, Mount, Occupant};

use crate::error::At;
use crate::{Folders, Repository, Result, folders};

/// How far a path such as `../../lib` can lead out of a copy.
const LEVELS: usize = 2;
const CHECKOUT: &str = "checkout";

/// A folder that one process has to itself. What a killed one left goes at the next claim.
pub struct Slot {
    folder: PathBuf,
    tree: PathBuf,
    _lock: File,
    sweepers: Mutex<Vec<JoinHandle<()>>>,
}

impl Slot {
    /// A trial never gets a folder that an agent has had.
    pub(super) fn claim(repository: &Repository, occupant: Occupant) -> Result<Self> {
        let pool = if occupant == Occupant::Agent { "agent" } else { "trial" };
        let mut slot = Self::first_free(&repository.cache, pool)?;
        // The same last names as the user's own, for paths that lead out of the tree and back.
        let names = repository.root().iter().skip(1).collect::<Vec<_>>();
        slot.tree.extend(&names[names.len().saturating_sub(LEVELS)..]);
        Ok(slot)
    }

    /// For an agent that works on the user's own files, and needs only [`Self::layout`].
    pub fn for_scratch(folders: &Folders) -> Result<Self> {
        Self::first_free(&folders.cache, "scratch")
    }

    /// Empties the slots in `parent` that no process is using.
    pub fn empty_idle(parent: &Path) -> Result<()> {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let folder = entry.path();
            let Ok(lock) = File::open(folder.join("lock")) else { continue };
            if lock.try_lock().is_ok() {
                // The lock stays, since another process may have it open.
                let content = fs::read_dir(&folder).at(&folder)?.flatten();
                let mut content = content.filter(|it| it.file_name() != "lock");
                folders::remove(&folder.join("index"))?;
                content.try_for_each(|it| folders::remove(&it.path()))?;
            }
        }
        Ok(())
    }

    fn first_free(parent: &Path, pool: &str) -> Result<Self> {
        let mut number = 0;
        loop {
            number += 1;
            let folder = parent.join(format!("{pool}-{number}"));
            fs::create_dir_all(&folder).at(&folder)?;
            let lock = File::create(folder.join("lock")).at(&folder)?;
            match lock.try_lock() {
                Err(fs::TryLockError::WouldBlock) => continue,
                locked => locked.map_err(Into::into).at(&folder)?,
            }
            let slot = Self {
                tree: folder.join(CHECKOUT),
                folder,
                _lock: lock,
                sweepers: Mutex::default(),
            };
            folders::remove(&slot.private())?;
            fs::create_dir_all(slot.shared()).at(slot.shared())?;
            return Ok(slot);
        }
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.tree.clone()
    }

    /// Gives the copy the neighbours that the repository has, such as a dependency at `../sibling`.
    pub(super) fn link_neighbours(&self, root: &Path, layout: &mut Layout) -> Result<()> {
        /// A folder with more is no project's own, as `/tmp` is not.
        const MOST: usize = 1_000;
        let top = self.folder.join(CHECKOUT);
        let levels = self.tree.ancestors().take_while(|it| *it != top).zip(root.ancestors());
        for (copy, own) in levels {
            let entries =
                |it: &Path| fs::read_dir(it.with_file_name("")).into_iter().flatten().flatten();
            let links = entries(copy).map(|entry| entry.path());
            links
                .filter(|it| it != copy && !it.exists())
                .try_for_each(|it| folders::remove(&it))?;
            for neighbour in entries(own).take(MOST).filter(|it| it.file_name() != ".git") {
                // The copy itself, and a link from an earlier time, are already there.
                let _ = symlink(neighbour.path(), copy.with_file_name(neighbour.file_name()));
            }
        }
        layout.surroundings = Some(top);
        Ok(())
    }

    /// A workspace at `root` that keeps its private files and caches here.
    pub fn layout(&self, root: PathBuf) -> Layout {
        let mut layout = Layout::new(root, self.private());
        layout.caches = self.folder.join("caches");
        layout
    }

    pub(super) fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    /// What lasts for one workspace only.
    pub(super) fn private(&self) -> PathBuf {
        self.folder.join("private")
    }

    /// The part of it that commands can reach, at the same path.
    pub(super) fn shared(&self) -> PathBuf {
        self.private().join("shared")
    }

    /// Takes `paths` away at once, and deletes them while the occupant works.
    pub(super) fn discard(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let bin = tempfile::tempdir_in(self.private()).at(self.private())?;
        for (number, path) in paths.enumerate() {
            // A read-only folder cannot be renamed.
            fs::rename(&path, bin.path().join(number.to_string()))
                .or_else(|_| folders::remove(&path))?;
        }
        self.sweepers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(thread::spawn(|| drop(bin)));
        Ok(())
    }

    pub(super) fn share(&self, layout: &mut Layout) {
        layout.mounts.push(Mount::Writable { source: self.shared(), target: self.shared() });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let sweepers = self.sweepers.get_mut().unwrap_or_else(PoisonError::into_inner);
        sweepers.drain(..).for_each(|sweeper| drop(sweeper.join()));
        // Layers can be large. Whatever stays is removed at the next claim.
        let _ = folders::remove(&self.private());
    }
}
