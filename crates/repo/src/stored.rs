//! What Proofmark keeps for one repository, and how the space is given back.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use walkdir::WalkDir;

use crate::repository::IN_USE;
use crate::{Folders, Result, Slot, Store, checkpoint, folders, git};

/// A repository's own folders. The repository itself may be gone.
pub struct Stored {
    pub state: PathBuf,
    cache: PathBuf,
}

impl Stored {
    pub fn all(ours: &Folders) -> Vec<Self> {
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

    /// Whether there is no repository where it was.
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
        Slot::empty_idle(&self.cache)
    }

    /// Deletes what `undo` has of runs that ended before `moment`, but for the `latest` so many.
    pub fn forget_runs_before(&self, moment: SystemTime, latest: usize) -> Result<()> {
        let Some(_alone) = self.lock() else { return Ok(()) };
        let is_old = |it: &PathBuf| {
            it.metadata().and_then(|it| it.modified()).is_ok_and(|time| time < moment)
        };
        let mut old =
            checkpoint::runs_latest_first(&self.state).into_iter().skip(latest).filter(is_old);
        old.try_for_each(|folder| folders::remove(&folder))
    }

    /// Deletes all but the work that was rescued from its working tree, unless it is in use. A
    /// repository may only be away, so all stays if it has a tree to restore or one of `needed`.
    pub fn remove(&self, needed: &BTreeSet<String>) -> Result<()> {
        let has =
            |id: &String| self.state.join("store/objects").join(&id[..2]).join(&id[2..]).exists();
        let is_needed = self.state.join("in-place/journal.json").exists() || needed.iter().any(has);
        let Some(_alone) = self.lock().filter(|_| !is_needed) else { return Ok(()) };
        let entries = fs::read_dir(&self.state).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name() != "rescued")
            .try_for_each(|it| folders::remove(&it.path()))?;
        let _ = [self.state.join("rescued"), self.state.clone()].map(fs::remove_dir);
        folders::remove(&self.cache)
    }

    /// Deletes the snapshots that neither its own records nor `needed` name, unless it is in use.
    pub fn prune(&self, needed: &BTreeSet<String>) -> Result<()> {
        let Some(_alone) = self.lock().filter(|_| !self.is_orphan()) else { return Ok(()) };
        let mut needed = needed.clone();
        for folder in ["conversations", "undo", "in-place"] {
            let files = WalkDir::new(self.state.join(folder)).max_depth(2).into_iter().flatten();
            let records = files.filter(|it| it.path().extension().is_some_and(|it| it == "json"));
            records.for_each(|record| needed.extend(Self::ids_in(record.path())));
        }
        Store::existing(self.state.join("store")).prune(&needed)
    }

    /// Every word of a record that could be the id of a snapshot, whatever the record's version.
    pub fn ids_in(record: &Path) -> Vec<String> {
        let content = fs::read(record).unwrap_or_default();
        let ids = content
            .split(|byte| !byte.is_ascii_hexdigit())
            .filter(|it| matches!(it.len(), 40 | 64));
        ids.map(|id| id.to_str_lossy().into_owned()).collect()
    }

    /// Leaves the lock's time alone.
    fn lock(&self) -> Option<File> {
        fs::create_dir_all(&self.state).ok()?;
        let lock = File::options().append(true).create(true).open(self.state.join(IN_USE)).ok()?;
        lock.try_lock().ok().map(|()| lock)
    }
}
