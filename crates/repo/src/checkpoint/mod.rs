//! The working tree as an agent found it, from which one run or turn can be taken back.

mod undo;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::backup::{Backup, Listing};
use crate::error::At;
use crate::heartbeat::Heartbeat;
use crate::{Ignored, Repository, Result, TreeId, folders};
pub use undo::Undone;

const VERSION: u32 = 1;
const RUNS: &str = "undo";
const DOUBTFUL: &str = "doubtful";
const RECORD: &str = "record.json";
/// How many runs can be taken back, one after the other.
const MOST_RUNS: usize = 20;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    label: String,
    /// The tree without the agent's changes, and with what the user has saved meanwhile.
    before: TreeId,
    ignored: Vec<OsString>,
    /// The tree that the agent left, and when. Absent after a kill.
    ended: Option<(TreeId, SystemTime)>,
    /// Files that were written while a background command ran. They are taken for the user's, and
    /// the folder `doubtful` has what they were before.
    #[serde(default)]
    doubtful: BTreeSet<OsString>,
}

pub struct Checkpoint {
    folder: PathBuf,
    record: Record,
    head: TreeId,
    /// The files that no snapshot holds, and that the agent has changed.
    touched: BTreeSet<PathBuf>,
    /// The tree when the agent began to wait, and whether none of its commands was running.
    paused: Option<(TreeId, bool)>,
    _lock: File,
    _heartbeat: Heartbeat,
}

/// What an agent has changed.
#[non_exhaustive]
pub struct Changed {
    pub before: TreeId,
    pub after: TreeId,
    /// The files whose uncommitted content it changed or deleted.
    pub uncommitted: Vec<PathBuf>,
}

impl Checkpoint {
    /// For a headless run, which [`Repository::undo_last_run`] then finds.
    pub fn of_run(repository: &Repository, label: &str) -> Result<Self> {
        let mut oldest = runs_latest_first(repository.state()).into_iter().skip(MOST_RUNS);
        oldest.try_for_each(|folder| folders::remove(&folder))?;
        Self::take(repository, repository.state().join(RUNS).join(folders::name_for_now()), label)
    }

    pub fn take(repository: &Repository, folder: PathBuf, label: &str) -> Result<Self> {
        fs::create_dir_all(&folder).at(&folder)?;
        let lock =
            File::create(folder.join("lock")).and_then(|it| it.lock().map(|()| it)).at(&folder)?;
        let (snapshot, head) = (repository.snapshot()?, repository.head_tree()?);
        let record = Record {
            version: VERSION,
            label: label.into(),
            before: snapshot.tree,
            ignored: snapshot.ignored.iter().map(|entry| entry.path.clone().into()).collect(),
            ended: None,
            doubtful: BTreeSet::new(),
        };
        let (touched, _heartbeat) = (BTreeSet::new(), Heartbeat::start(&folder)?);
        let mut this =
            Self { folder, record, head, touched, paused: None, _lock: lock, _heartbeat };
        let uncommitted = repository.store().changes(&this.head, &this.record.before)?;
        let exact = exact_copies(repository, &this.folder);
        exact.save_within_budget(exact.stamps(uncommitted.into_iter().map(|it| it.path)))?;
        this.copy_unseen_files(repository, &snapshot.ignored)?;
        Ok(this)
    }

    /// The working tree when it was taken, until the first [`Self::resume`].
    pub fn tree(&self) -> &TreeId {
        &self.record.before
    }

    /// Says that the agent is waiting for its model, and whether none of its commands is running.
    pub fn pause(&mut self, repository: &Repository, is_idle: bool) -> Result<()> {
        self.touched.extend(unseen_copies(repository, &self.folder).changed());
        self.paused = Some((repository.working_tree()?, is_idle));
        Ok(())
    }

    /// Says that the wait is over. What has changed meanwhile is the user's, and no undo takes it
    /// back, unless it changes the agent's own lines.
    pub fn resume(&mut self, repository: &Repository) -> Result<()> {
        let Some((paused, is_idle)) = self.paused.take() else { return Ok(()) };
        let (store, now) = (repository.store(), repository.snapshot()?);
        let exact = exact_copies(repository, &self.folder);
        let mut saves = store.changes(&paused, &now.tree)?;
        if !is_idle {
            // To undo one of these by mistake loses nothing.
            self.touched.extend(unseen_copies(repository, &self.folder).changed());
            saves.retain(|it| it.new.is_some());
        }
        for save in saves {
            let original = store.entry(&self.record.before, &save.path)?;
            if let Some(old) = original.as_ref().filter(|it| !is_idle && it.is_file())
                && self.record.doubtful.insert(save.path.clone().into())
            {
                folders::write(&self.folder.join(DOUBTFUL).join(&save.path), store.content(old)?)?;
            }
            let is_agents_too = original != save.old;
            if let Some(merged) = store.merge_file(&self.record.before, &paused, &save)? {
                self.record.before = merged;
                if is_agents_too { exact.forget(&save.path) } else { exact.save(&save.path) }?;
            }
        }
        self.copy_unseen_files(repository, &now.ignored)
    }

    /// Brings the copies up to date, but for those of files that the agent has changed.
    fn copy_unseen_files(&mut self, repository: &Repository, ignored: &[Ignored]) -> Result<()> {
        let copies = unseen_copies(repository, &self.folder);
        let mut stale = copies.changed().into_iter().filter(|path| !self.touched.contains(path));
        stale.try_for_each(|path| copies.forget(&path))?;
        let mut files: Listing = copies.originals(ignored);
        files.extend(copies.stamps(uncommitted_in_inner_repositories(repository)?.into_iter()));
        // A running server would make every turn look as if it had changed something.
        files.retain(|path, _| {
            !self.touched.contains(path) && path.extension().is_none_or(|it| it != "log")
        });
        copies.save_within_budget(files)?;
        folders::write_json(&self.folder.join(RECORD), &self.record)
    }

    /// For an agent that cannot have changed anything.
    pub fn discard(self) -> Result<()> {
        folders::remove(&self.folder)
    }

    /// Records what the agent has left, if that is anything. A new file that `is_users_save` was made
    /// in a wait too short to be noticed.
    pub fn finish(
        mut self,
        repository: &Repository,
        is_users_save: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<Changed>> {
        self.resume(repository)?;
        let (store, after) = (repository.store(), repository.working_tree()?);
        let mut changes = self.record.changes(repository, &after)?;
        changes.retain(|it| it.old.is_some() || !is_users_save(&repository.root().join(&it.path)));
        let unseen = unseen_copies(repository, &self.folder).keep_changed()?;
        if changes.is_empty() && unseen.is_empty() && self.record.doubtful.is_empty() {
            return self.discard().map(|()| None);
        }
        exact_copies(repository, &self.folder).keep_changed()?;
        let dirty: BTreeSet<_> =
            store.changes(&self.head, &self.record.before)?.into_iter().map(|it| it.path).collect();
        let lost = changes.iter().filter(|it| it.old.is_some() && dirty.contains(&it.path));
        let uncommitted = lost.map(|it| it.path.clone()).chain(unseen).collect();
        let before = store.without(&after, changes)?;
        (self.record.before, self.record.ended) =
            (before.clone(), Some((after.clone(), SystemTime::now())));
        folders::write_json(&self.folder.join(RECORD), &self.record)?;
        Ok(Some(Changed { before, after, uncommitted }))
    }
}

impl Record {
    /// A file that the agent only began or ceased to ignore was neither made nor deleted by it.
    fn changes(&self, repository: &Repository, after: &TreeId) -> Result<Vec<crate::ChangedPath>> {
        let was_there = |path: &Path| self.ignored.iter().any(|it| path.starts_with(it));
        let is_there = |path: &Path| {
            repository.root().join(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
        };
        let mut changes = repository.store().changes(&self.before, after)?;
        changes.retain(|it| match (&it.old, &it.new) {
            (None, _) => !was_there(&it.path),
            (_, None) => !is_there(&it.path),
            _ => true,
        });
        Ok(changes)
    }
}

/// Of ignored files, and of uncommitted ones in submodules, which no snapshot holds.
fn unseen_copies(repository: &Repository, folder: &Path) -> Backup {
    Backup::at(repository, folder.join("unseen"))
}

/// Of uncommitted files, since a snapshot keeps neither their modes nor always their line endings.
fn exact_copies(repository: &Repository, folder: &Path) -> Backup {
    Backup::at(repository, folder.join("exact"))
}

fn uncommitted_in_inner_repositories(repository: &Repository) -> Result<Vec<PathBuf>> {
    let mut inner = repository.with_work_tree(|work_tree| work_tree.nested_repositories())?;
    inner.extend(repository.checked_out_submodules()?);
    let mut files = Vec::new();
    for folder in inner {
        match repository.uncommitted_in_nested(&folder) {
            Ok(uncommitted) => files.extend(uncommitted),
            // A broken inner repository must not stop the run.
            Err(error) => tracing::debug!(?folder, %error, "no backup of an inner repository"),
        }
    }
    Ok(files)
}

pub(crate) fn runs_latest_first(state: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(state.join(RUNS)).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}
