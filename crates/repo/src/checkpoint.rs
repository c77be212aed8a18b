//! The working tree as a headless run found it, from which `undo` takes the run back.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::heartbeat::Heartbeat;
use crate::ignored::has_file_newer;
use crate::{Backup, Error, Repository, Result, TreeId, Undone, folders};

const VERSION: u32 = 1;
const FOLDER: &str = "undo";
const RECORD: &str = "record.json";
/// How many runs can be taken back, one after the other.
const MOST_KEPT: usize = 20;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    label: String,
    before: TreeId,
    ignored: Vec<OsString>,
    /// The tree that the run left, and when. Absent after a kill.
    ended: Option<(TreeId, SystemTime)>,
}

pub struct Checkpoint {
    folder: PathBuf,
    record: Record,
    head: TreeId,
    _lock: File,
    _heartbeat: Heartbeat,
}

impl Checkpoint {
    pub fn take(repository: &Repository, label: &str) -> Result<Self> {
        let folder = repository.state().join(FOLDER).join(name_for_now());
        fs::create_dir_all(&folder).at(&folder)?;
        let lock =
            File::create(folder.join("lock")).and_then(|it| it.lock().map(|()| it)).at(&folder)?;
        let snapshot = repository.snapshot()?;
        backup(repository, &folder).take_small(&snapshot.ignored)?;
        let ignored = snapshot.ignored.into_iter().map(|entry| entry.path.into()).collect();
        let record = Record {
            version: VERSION,
            label: label.into(),
            before: snapshot.tree,
            ignored,
            ended: None,
        };
        let (heartbeat, head) = (Heartbeat::start(&folder)?, repository.head_tree()?);
        record.save(&folder)?;
        Ok(Self { folder, record, head, _lock: lock, _heartbeat: heartbeat })
    }

    /// For a run that has changed nothing.
    pub fn discard(self) -> Result<()> {
        folders::remove(&self.folder)
    }

    /// Records what the run has left. Returns the files whose uncommitted content it changed or
    /// deleted.
    pub fn finish(
        mut self,
        repository: &Repository,
        is_users_save: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let (store, after) = (repository.store(), repository.working_tree()?);
        let before = repository.without_changes(
            &self.record.before,
            &self.record.ignored(),
            &after,
            is_users_save,
        )?;
        let ignored = backup(repository, &self.folder).keep_changed(is_users_save)?;
        if before == after && ignored.is_empty() {
            return self.discard().map(|()| Vec::new());
        }
        let uncommitted = store.changes(&self.head, &self.record.before)?;
        let mut changed: Vec<_> = store
            .changes(&before, &after)?
            .into_iter()
            .filter(|it| it.old.is_some())
            .map(|it| it.path)
            .collect();
        changed.retain(|path| uncommitted.iter().any(|it| it.path == *path));
        (self.record.before, self.record.ended) = (before, Some((after, SystemTime::now())));
        self.record.save(&self.folder)?;
        let mut oldest = latest_first(repository.state()).into_iter().skip(MOST_KEPT);
        oldest.try_for_each(|folder| folders::remove(&folder))?;
        Ok([changed, ignored].concat())
    }
}

impl Repository {
    /// Takes back the last headless run that changed a file. `None` if there is none.
    pub fn undo_last_run(&self) -> Result<Option<Undone>> {
        for folder in latest_first(self.state()) {
            let lock = File::create(folder.join("lock")).at(&folder)?;
            if lock.try_lock().is_err() {
                return Err(Error::usage(
                    "a run is still at work here",
                    "Stop it, or wait for it to end.",
                ));
            }
            let undone =
                Record::read(&folder)?.map(|record| record.undo(self, &folder)).transpose()?;
            folders::remove(&folder)?;
            if undone.as_ref().is_some_and(|it| !it.files.is_empty() || !it.edited_since.is_empty())
            {
                return Ok(undone);
            }
        }
        Ok(None)
    }
}

impl Record {
    /// `None` for a run that was killed before it could act.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD);
        let Ok(stored) = fs::read(&path) else { return Ok(None) };
        let record = serde_json::from_slice(&stored).ok().filter(|it: &Self| it.version == VERSION);
        let unreadable = || {
            Error::usage(
                format!("{} cannot be read", path.display()),
                "A later release may have written it. Upgrade Proofmark.",
            )
        };
        record.ok_or_else(unreadable).map(Some)
    }

    fn save(&self, folder: &Path) -> Result<()> {
        folders::write_json(&folder.join(RECORD), self)
    }

    fn ignored(&self) -> Vec<PathBuf> {
        self.ignored.iter().map(PathBuf::from).collect()
    }

    fn undo(self, repository: &Repository, folder: &Path) -> Result<Undone> {
        let (undone, ended) = match &self.ended {
            Some((after, ended)) => (repository.take_back(&self.before, after)?, *ended),
            None => {
                let (now, died) = (repository.working_tree()?, Heartbeat::stopped(folder));
                let before =
                    repository.without_changes(&self.before, &self.ignored(), &now, &|_| false)?;
                let changes = repository.store().changes(&before, &now)?;
                let (users, agents): (Vec<_>, Vec<_>) = changes
                    .into_iter()
                    .partition(|it| has_file_newer(&repository.root().join(&it.path), died));
                let reversals: Vec<_> = agents.into_iter().map(|it| (it.path, it.old)).collect();
                let undone =
                    repository.take_back(&repository.store().edit(&now, &reversals)?, &now)?;
                (
                    Undone {
                        edited_since: users.into_iter().map(|it| it.path).collect(),
                        ..undone
                    },
                    died,
                )
            }
        };
        Undone { label: self.label, ..undone }.with_ignored(
            repository,
            &backup(repository, folder),
            ended,
        )
    }
}

fn backup(repository: &Repository, folder: &Path) -> Backup {
    Backup::at(repository, folder.join("ignored"))
}

pub(crate) fn latest_first(state: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

/// Such names sort by time.
pub(crate) fn name_for_now() -> String {
    format!("{:020}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
}
