//! Records the user's working tree before an agent edits it, so that one run or turn can be undone.

mod undo;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::backup::{Backup, FileListing};
use crate::error::PathContext;
use crate::heartbeat::Heartbeat;
use crate::{IgnoredPath, Repository, Result, TreeId, filesystem};
pub use undo::UndoReport;

const VERSION: u32 = 1;
const RUNS_FOLDER: &str = "undo";
const AMBIGUOUS_FOLDER: &str = "doubtful";
const RECORD_FILE: &str = "record.json";
/// How many earlier runs keep their checkpoints.
const MAX_RUNS: usize = 20;

/// A checkpoint's `record.json`. This is a stored format, so its field names must not change.
#[derive(Serialize, Deserialize)]
struct UndoRecord {
    version: u32,
    label: String,
    /// The tree to go back to. It has the user's saves from during the run, and none of the agent's
    /// changes.
    before: TreeId,
    /// The ignored files and folders that existed when the checkpoint was taken.
    ignored: Vec<OsString>,
    /// The tree that the agent left, and when. `None` if the run was killed.
    ended: Option<(TreeId, SystemTime)>,
    /// Files that were written while the agent was waiting and a background command was running, so
    /// that either could be the author. They count as the user's. The folder `doubtful` has their
    /// earlier content.
    #[serde(default, rename = "doubtful")]
    ambiguous: BTreeSet<OsString>,
}

/// Tracks one run or turn of an agent in the user's folder, and separates its edits from the
/// user's.
pub struct Checkpoint {
    folder: PathBuf,
    record: UndoRecord,
    head: TreeId,
    /// The files outside snapshots, such as ignored ones, that the agent has changed.
    touched: BTreeSet<PathBuf>,
    /// While the agent waits for its model: the tree at the start of the wait, and whether the
    /// sandbox was idle.
    paused: Option<(TreeId, bool)>,
    _lock: File,
    _heartbeat: Heartbeat,
}

/// The trees before and after an agent's changes.
pub struct AgentChanges {
    pub before: TreeId,
    pub after: TreeId,
    /// The files whose uncommitted content the agent changed or deleted.
    pub uncommitted: Vec<PathBuf>,
}

impl Checkpoint {
    /// Takes a checkpoint for a headless run, where [`Repository::undo_last_run`] will find it.
    pub fn of_run(repository: &Repository, label: &str) -> Result<Self> {
        let mut oldest = runs_latest_first(repository.state()).into_iter().skip(MAX_RUNS);
        oldest.try_for_each(|folder| filesystem::remove(&folder))?;
        Self::take(
            repository,
            repository.state().join(RUNS_FOLDER).join(filesystem::timestamp_name()),
            label,
        )
    }

    /// Takes a checkpoint in `folder`. `label` says what the agent was asked.
    pub fn take(repository: &Repository, folder: PathBuf, label: &str) -> Result<Self> {
        repository.pin_config()?;
        fs::create_dir_all(&folder).at(&folder)?;
        let lock =
            File::create(folder.join("lock")).and_then(|it| it.lock().map(|()| it)).at(&folder)?;
        let (snapshot, head) = (repository.snapshot()?, repository.head_tree()?);
        let record = UndoRecord {
            version: VERSION,
            label: label.into(),
            before: snapshot.tree,
            ignored: snapshot.ignored.iter().map(|entry| entry.path.clone().into()).collect(),
            ended: None,
            ambiguous: BTreeSet::new(),
        };
        let (touched, _heartbeat) = (BTreeSet::new(), Heartbeat::start(&folder)?);
        let mut this =
            Self { folder, record, head, touched, paused: None, _lock: lock, _heartbeat };
        let uncommitted = repository.store().changes(&this.head, &this.record.before)?;
        let exact = uncommitted_backup(repository, &this.folder);
        exact.save_within_budget(exact.metadata_of(uncommitted.into_iter().map(|it| it.path)))?;
        this.update_backups(repository, &snapshot.ignored)?;
        Ok(this)
    }

    /// The working tree at the time of the checkpoint. [`Self::resume`] later adds the user's saves
    /// to it.
    pub fn tree(&self) -> &TreeId {
        &self.record.before
    }

    /// Call this when the agent starts to wait for its model. `is_idle` says that none of its
    /// commands is running.
    pub fn pause(&mut self, repository: &Repository, is_idle: bool) -> Result<()> {
        self.touched.extend(unsnapshotted_backup(repository, &self.folder).changed());
        self.paused = Some((repository.working_tree()?, is_idle));
        Ok(())
    }

    /// Call this when the wait is over. Changes made during the wait are the user's, and an undo
    /// keeps them unless they overlap the agent's own edits.
    pub fn resume(&mut self, repository: &Repository) -> Result<()> {
        let Some((paused, is_idle)) = self.paused.take() else { return Ok(()) };
        let (store, now) = (repository.store(), repository.snapshot()?);
        let exact = uncommitted_backup(repository, &self.folder);
        let mut saves = store.changes(&paused, &now.tree)?;
        if !is_idle {
            // A background command may have made these changes. Count deletions, and changes to
            // files outside snapshots, as the agent's: undoing them by mistake loses nothing.
            self.touched.extend(unsnapshotted_backup(repository, &self.folder).changed());
            saves.retain(|it| it.new.is_some());
        }
        for save in saves {
            let original = store.entry(&self.record.before, &save.path)?;
            if let Some(old) = original.as_ref().filter(|it| !is_idle && it.is_file())
                && self.record.ambiguous.insert(save.path.clone().into())
            {
                filesystem::write(
                    &self.folder.join(AMBIGUOUS_FOLDER).join(&save.path),
                    store.content(old)?,
                )?;
            }
            let is_agents_too = original != save.old;
            if let Some(merged) = store.merge_file(&self.record.before, &paused, &save)? {
                self.record.before = merged;
                if is_agents_too { exact.forget(&save.path) } else { exact.save(&save.path) }?;
            }
        }
        self.update_backups(repository, &now.ignored)
    }

    /// Updates the backups of files that snapshots do not cover, except those that the agent has
    /// changed. Then writes the record.
    fn update_backups(&mut self, repository: &Repository, ignored: &[IgnoredPath]) -> Result<()> {
        let copies = unsnapshotted_backup(repository, &self.folder);
        let mut stale = copies.changed().into_iter().filter(|path| !self.touched.contains(path));
        stale.try_for_each(|path| copies.forget(&path))?;
        let mut files: FileListing = copies.irreplaceable_files(ignored);
        files
            .extend(copies.metadata_of(uncommitted_in_inner_repositories(repository)?.into_iter()));
        // Skip logs, or a running server would make every turn appear to have changed something.
        files.retain(|path, _| {
            !self.touched.contains(path) && path.extension().is_none_or(|it| it != "log")
        });
        copies.save_within_budget(files)?;
        filesystem::write_json(&self.folder.join(RECORD_FILE), &self.record)
    }

    /// Deletes the checkpoint. Use this if the agent cannot have changed anything.
    pub fn discard(self) -> Result<()> {
        filesystem::remove(&self.folder)
    }

    /// Records the agent's changes, or deletes the checkpoint and returns `None` if there are none.
    /// `was_saved_by_user` identifies new files that the user made during a wait too short to have been
    /// recorded.
    pub fn finish(
        mut self,
        repository: &Repository,
        was_saved_by_user: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<AgentChanges>> {
        self.resume(repository)?;
        let (store, after) = (repository.store(), repository.working_tree()?);
        let mut changes = self.record.changes(repository, &after)?;
        changes
            .retain(|it| it.old.is_some() || !was_saved_by_user(&repository.root().join(&it.path)));
        let unsnapshotted = unsnapshotted_backup(repository, &self.folder).keep_changed()?;
        if changes.is_empty() && unsnapshotted.is_empty() && self.record.ambiguous.is_empty() {
            return self.discard().map(|()| None);
        }
        uncommitted_backup(repository, &self.folder).keep_changed()?;
        let dirty: BTreeSet<_> =
            store.changes(&self.head, &self.record.before)?.into_iter().map(|it| it.path).collect();
        let lost = changes.iter().filter(|it| it.old.is_some() && dirty.contains(&it.path));
        let uncommitted = lost.map(|it| it.path.clone()).chain(unsnapshotted).collect();
        let before = store.reverse_changes(&after, changes)?;
        (self.record.before, self.record.ended) =
            (before.clone(), Some((after.clone(), SystemTime::now())));
        filesystem::write_json(&self.folder.join(RECORD_FILE), &self.record)?;
        Ok(Some(AgentChanges { before, after, uncommitted }))
    }
}

impl UndoRecord {
    /// The changes from `before` to `after`. A file that entered or left the tree only because the
    /// ignore rules changed is left out.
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

/// The backup of files that no snapshot holds: ignored files, and uncommitted files in submodules
/// and nested repositories.
fn unsnapshotted_backup(repository: &Repository, folder: &Path) -> Backup {
    Backup::at(repository, folder.join("unseen"))
}

/// The backup of uncommitted files. A snapshot has them too, but loses their exact permissions and
/// sometimes their line endings.
fn uncommitted_backup(repository: &Repository, folder: &Path) -> Backup {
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
    let entries = fs::read_dir(state.join(RUNS_FOLDER)).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}
