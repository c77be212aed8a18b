//! The pool of folders that workspaces are built in. Resetting an existing checkout is far quicker
//! than making a new one.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use proofmark_exec::{Mount, SandboxLayout, SandboxPurpose};

use crate::error::PathContext;
use crate::{Repository, Result, StorageFolders, filesystem};

/// How many parent folders of the repository are recreated around a copy, so that a path such as
/// `../../lib` works.
const PARENT_LEVELS: usize = 2;
const CHECKOUT: &str = "checkout";

/// A folder from the pool, locked by this process. The temporary files of a killed process are
/// removed when the folder is next claimed.
pub struct PooledFolder {
    folder: PathBuf,
    tree: PathBuf,
    _lock: File,
    /// Threads that are deleting discarded files.
    cleanup_threads: Mutex<Vec<JoinHandle<()>>>,
}

impl PooledFolder {
    /// Locks a free folder. Agents and trials have separate pools, so a trial never gets a folder
    /// that an agent has used.
    pub(super) fn claim(repository: &Repository, purpose: SandboxPurpose) -> Result<Self> {
        let pool = if purpose == SandboxPurpose::Agent { "agent" } else { "trial" };
        let mut pooled = Self::first_free(&repository.cache, pool)?;
        // End the checkout's path like the repository's, so that a relative path can leave the tree
        // and come back in.
        let names = repository.root().iter().skip(1).collect::<Vec<_>>();
        pooled.tree.extend(&names[names.len().saturating_sub(PARENT_LEVELS)..]);
        Ok(pooled)
    }

    /// Locks a folder for an agent that works on the user's own files, and so needs only
    /// [`Self::layout`].
    pub fn for_scratch(folders: &StorageFolders) -> Result<Self> {
        Self::first_free(&folders.cache, "scratch")
    }

    /// Empties the pooled folders in `parent` that no process is using.
    pub fn empty_idle(parent: &Path) -> Result<()> {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let folder = entry.path();
            let Ok(lock) = File::open(folder.join("lock")) else { continue };
            if lock.try_lock().is_ok() {
                // The lock stays, since another process may have it open.
                let content = fs::read_dir(&folder).at(&folder)?.flatten();
                let mut content = content.filter(|it| it.file_name() != "lock");
                filesystem::remove(&folder.join("index"))?;
                content.try_for_each(|it| filesystem::remove(&it.path()))?;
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
            let pooled = Self {
                tree: folder.join(CHECKOUT),
                folder,
                _lock: lock,
                cleanup_threads: Mutex::default(),
            };
            filesystem::remove(&pooled.private())?;
            fs::create_dir_all(pooled.shared()).at(pooled.shared())?;
            return Ok(pooled);
        }
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.tree.clone()
    }

    /// Surrounds the copy with links to the repository's sibling folders, such as a dependency at
    /// `../sibling`.
    pub(super) fn link_neighbours(&self, root: &Path, layout: &mut SandboxLayout) -> Result<()> {
        /// The most links to make on one level. A parent with more entries, such as `/tmp`, is not
        /// part of the project.
        const MAX_LINKS: usize = 1_000;
        let top = self.folder.join(CHECKOUT);
        let levels = self.tree.ancestors().take_while(|it| *it != top).zip(root.ancestors());
        for (copy, own) in levels {
            let entries =
                |it: &Path| fs::read_dir(it.with_file_name("")).into_iter().flatten().flatten();
            let links = entries(copy).map(|entry| entry.path());
            links
                .filter(|it| it != copy && !it.exists())
                .try_for_each(|it| filesystem::remove(&it))?;
            for neighbour in entries(own).take(MAX_LINKS).filter(|it| it.file_name() != ".git") {
                // This fails harmlessly for the copy itself, and for a link that an earlier
                // workspace made.
                let _ = symlink(neighbour.path(), copy.with_file_name(neighbour.file_name()));
            }
        }
        layout.readable_parent = Some(top);
        Ok(())
    }

    /// The layout of a workspace at `root` whose temporary files and caches are in this folder.
    pub fn layout(&self, root: PathBuf) -> SandboxLayout {
        let mut layout = SandboxLayout::new(root, self.private());
        layout.caches = self.folder.join("caches");
        layout
    }

    pub(super) fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    /// The subfolder for files that last only as long as one workspace.
    pub(super) fn private(&self) -> PathBuf {
        self.folder.join("private")
    }

    /// The part of [`Self::private`] that commands can write to, at the same path inside the
    /// sandbox.
    pub(super) fn shared(&self) -> PathBuf {
        self.private().join("shared")
    }

    /// Moves `paths` out of the checkout now, and deletes them in a background thread.
    pub(super) fn discard(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let bin = tempfile::tempdir_in(self.private()).at(self.private())?;
        for (number, path) in paths.enumerate() {
            // A read-only folder cannot be renamed.
            fs::rename(&path, bin.path().join(number.to_string()))
                .or_else(|_| filesystem::remove(&path))?;
        }
        self.cleanup_threads
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(thread::spawn(|| drop(bin)));
        Ok(())
    }

    pub(super) fn share(&self, layout: &mut SandboxLayout) {
        layout.mounts.push(Mount::Writable { source: self.shared(), target: self.shared() });
    }
}

impl Drop for PooledFolder {
    fn drop(&mut self) {
        let cleanup_threads =
            self.cleanup_threads.get_mut().unwrap_or_else(PoisonError::into_inner);
        cleanup_threads.drain(..).for_each(|cleanup| drop(cleanup.join()));
        // The overlays' writes can be large, so delete them now. Anything left is removed at the
        // next claim.
        let _ = filesystem::remove(&self.private());
    }
}
