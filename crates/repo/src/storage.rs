//! Lists what Proofmark stores for each repository, and frees the disk space.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use walkdir::WalkDir;

use crate::repository::IN_USE;
use crate::{
    ObjectStore, PooledFolder, Result, StorageFolders, checkpoint, filesystem, git, pinned_config,
};

/// Proofmark's state and cache folders for one repository, which may no longer exist.
pub struct RepositoryStorage {
    pub state: PathBuf,
    cache: PathBuf,
}

impl RepositoryStorage {
    pub fn all(ours: &StorageFolders) -> Vec<Self> {
        let names =
            |top: &Path| fs::read_dir(top.join("repositories")).into_iter().flatten().flatten();
        let names: BTreeSet<_> =
            names(&ours.state).chain(names(&ours.cache)).map(|it| it.file_name()).collect();
        let own = |top: &Path, name| top.join("repositories").join(name);
        names
            .iter()
            .map(|name| Self { state: own(&ours.state, name), cache: own(&ours.cache, name) })
            .collect()
    }

    /// Whether the repository has been deleted or moved.
    pub fn is_orphan(&self) -> bool {
        let borrowed =
            fs::read(self.state.join("store/objects/info/alternates")).unwrap_or_default();
        !git::path(borrowed.trim_end()).exists()
    }

    pub fn was_used_since(&self, moment: SystemTime) -> bool {
        let times = [self.state.join(IN_USE), self.state.join("tree.lock")]
            .map(|it| it.metadata()?.modified());
        times.into_iter().flatten().any(|time| time >= moment)
    }

    pub fn empty_idle_checkouts(&self) -> Result<()> {
        PooledFolder::empty_idle(&self.cache)
    }

    /// Deletes the undo checkpoints that are older than `moment`, except those of the `latest` most
    /// recent runs.
    pub fn forget_runs_before(&self, moment: SystemTime, latest: usize) -> Result<()> {
        let Some(_alone) = self.lock() else { return Ok(()) };
        let is_old = |it: &PathBuf| {
            it.metadata().and_then(|it| it.modified()).is_ok_and(|time| time < moment)
        };
        let mut old =
            checkpoint::runs_latest_first(&self.state).into_iter().skip(latest).filter(is_old);
        old.try_for_each(|folder| filesystem::remove(&folder))
    }

    /// Deletes everything except `rescued/`, unless the repository is in use. A missing repository
    /// may only be unmounted, so nothing is deleted if an in-place run awaits recovery or the store
    /// has one of the `needed` trees.
    pub fn remove(&self, needed: &BTreeSet<String>) -> Result<()> {
        let has =
            |id: &String| self.state.join("store/objects").join(&id[..2]).join(&id[2..]).exists();
        let is_needed = self.state.join("in-place/journal.json").exists() || needed.iter().any(has);
        let Some(_alone) = self.lock().filter(|_| !is_needed) else { return Ok(()) };
        let entries = fs::read_dir(&self.state).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name() != "rescued")
            .try_for_each(|it| filesystem::remove(&it.path()))?;
        let _ = [self.state.join("rescued"), self.state.clone()].map(fs::remove_dir);
        filesystem::remove(&self.cache)
    }

    /// Deletes the snapshots that are named neither in `needed` nor in the repository's own
    /// records. Does nothing while the repository is in use.
    pub fn prune(&self, needed: &BTreeSet<String>) -> Result<()> {
        let Some(_alone) = self.lock().filter(|_| !self.is_orphan()) else { return Ok(()) };
        // A killed process leaves its temporary folders, one of which has a copy of git's config.
        let entries = fs::read_dir(&self.state).into_iter().flatten().flatten();
        entries
            .filter(|it| {
                [".tmp", pinned_config::FOLDER_PREFIX]
                    .iter()
                    .any(|start| it.file_name().as_encoded_bytes().starts_with_str(start))
            })
            .try_for_each(|it| filesystem::remove(&it.path()))?;
        let mut needed = needed.clone();
        for folder in ["conversations", "undo", "in-place"] {
            let files = WalkDir::new(self.state.join(folder)).max_depth(2).into_iter().flatten();
            let records = files.filter(|it| it.path().extension().is_some_and(|it| it == "json"));
            records.for_each(|record| needed.extend(Self::ids_in(record.path())));
        }
        ObjectStore::existing(self.state.join("store")).prune(&needed)
    }

    /// Every word in the file `record` that could be a tree id. The file is not parsed, so any
    /// version of any record works.
    pub fn ids_in(record: &Path) -> Vec<String> {
        let content = fs::read(record).unwrap_or_default();
        let ids = content
            .split(|byte| !byte.is_ascii_hexdigit())
            .filter(|it| matches!(it.len(), 40 | 64));
        ids.map(|id| id.to_str_lossy().into_owned()).collect()
    }

    /// Takes the in-use lock exclusively, or returns `None` if it is held. The file is not
    /// truncated, since its modification time records the last use.
    fn lock(&self) -> Option<File> {
        fs::create_dir_all(&self.state).ok()?;
        let lock = File::options().append(true).create(true).open(self.state.join(IN_USE)).ok()?;
        lock.try_lock().ok().map(|()| lock)
    }
}
