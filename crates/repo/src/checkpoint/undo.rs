//! Undoes an agent's changes to the working tree, and keeps the edits that were made since.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{
    AMBIGUOUS_FOLDER, RECORD_FILE, UndoRecord, VERSION, runs_latest_first, uncommitted_backup,
    unsnapshotted_backup,
};
use crate::error::PathContext;
use crate::filesystem::CopyOptions;
use crate::heartbeat::Heartbeat;
use crate::ignored::has_file_newer;
use crate::{Error, Repository, Result, TreeId, filesystem};

/// What an undo changed, and where it kept the content that it replaced.
#[derive(Debug, Default)]
pub struct UndoReport {
    /// What the agent had been asked.
    pub label: String,
    /// The files that were restored.
    pub files: Vec<PathBuf>,
    /// A patch that redoes the undone changes, if any of them was to a file that snapshots cover.
    pub patch: Option<PathBuf>,
    /// A folder with the content that the restored ignored files had just before the undo.
    pub displaced: Option<PathBuf>,
    /// Files that were not restored, because the user may have written them last.
    pub edited_since: Vec<PathBuf>,
    /// A folder with the content that the files in `edited_since` had before the agent began.
    pub earlier: Option<PathBuf>,
}

impl Repository {
    /// Undoes the last headless run that changed a file. `None` if there is no such run.
    pub fn undo_last_run(&self) -> Result<Option<UndoReport>> {
        for folder in runs_latest_first(self.state()) {
            let undone = self.undo(&folder)?;
            if !undone.files.is_empty() || !undone.edited_since.is_empty() {
                return Ok(Some(undone));
            }
        }
        Ok(None)
    }

    /// Undoes the changes since the checkpoint in `folder`, and deletes the checkpoint.
    pub fn undo(&self, folder: &Path) -> Result<UndoReport> {
        let lock = File::create(folder.join("lock")).at(folder)?;
        if lock.try_lock().is_err() {
            return Err(Error::usage(
                "a run is still at work here",
                "Stop it, or wait for it to end.",
            ));
        }
        let undone =
            UndoRecord::read(folder)?.map(|record| record.undo(self, folder)).transpose()?;
        filesystem::remove(folder).map(|()| undone.unwrap_or_default())
    }

    /// Reverses the change from `before` to `after` in the working tree.
    pub fn revert_change(&self, before: &TreeId, after: &TreeId) -> Result<UndoReport> {
        let (store, now) = (self.store(), self.working_tree()?);
        let target = match store.merge(&now, &store.patch(after, before)?) {
            Err(Error::DoesNotApply(_)) => {
                let patch = self.rescue(after, before)?;
                return Err(Error::usage(
                    "the lines that the agent changed have been edited since",
                    format!(
                        "Nothing was undone. To merge by hand, use this patch: {}",
                        patch.display()
                    ),
                ));
            }
            merged => merged?,
        };
        if target == now {
            return Ok(UndoReport::default());
        }
        let patch = Some(self.rescue(&target, &now)?);
        if !self.switch_working_tree(&now, &target)? {
            return Err(Error::usage(
                "something is changing the working tree",
                "Nothing was undone.",
            ));
        }
        let files = store.changes(&now, &target)?.into_iter().map(|it| it.path).collect();
        Ok(UndoReport { files, patch, ..UndoReport::default() })
    }
}

impl UndoRecord {
    /// Reads the record. `None` if the run was killed before it wrote one, and so before the agent
    /// acted.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD_FILE);
        let Ok(stored) = fs::read(&path) else { return Ok(None) };
        let record = serde_json::from_slice(&stored).ok().filter(|it: &Self| it.version == VERSION);
        let hint = "A later release may have written it. Upgrade Proofmark.";
        record
            .ok_or_else(|| Error::usage(format!("{} cannot be read", path.display()), hint))
            .map(Some)
    }

    fn undo(self, repository: &Repository, folder: &Path) -> Result<UndoReport> {
        let (store, unsnapshotted) = (repository.store(), unsnapshotted_backup(repository, folder));
        let ended = self.ended.as_ref().map_or_else(|| Heartbeat::stopped(folder), |it| it.1);
        let earlier = repository.rescue_folder();
        let (before, after, edited_since) = match &self.ended {
            Some((after, _)) => (self.before.clone(), after.clone(), Vec::new()),
            None => self.after_kill(repository, ended, &earlier)?,
        };
        let mut undone =
            repository.revert_change(&before, &after).map_err(|error| match error {
                Error::Usage { problem, hint } if !unsnapshotted.changed().is_empty() => {
                    Error::usage(
                        problem,
                        format!(
                            "{hint}\nThe ignored files are as they were in {}",
                            unsnapshotted.folder.display()
                        ),
                    )
                }
                other => other,
            })?;
        let (exact, now) = (uncommitted_backup(repository, folder), repository.working_tree()?);
        for path in exact.changed().iter().filter(|path| undone.files.contains(path)) {
            if store.entry(&now, path)? == store.entry(&self.before, path)? {
                exact.restore_file(path, None)?;
                filesystem::touch(&repository.root().join(path));
            }
        }

        (undone.label, undone.edited_since) = (self.label, edited_since);
        for path in self.ambiguous.into_iter().map(PathBuf::from) {
            CopyOptions::EXACT
                .copy(&folder.join(AMBIGUOUS_FOLDER).join(&path), &earlier.join(&path))?;
            undone.edited_since.push(path);
        }
        let displaced = repository.rescue_folder();
        for path in unsnapshotted.changed() {
            if has_file_newer(&repository.root().join(&path), ended) {
                unsnapshotted.copy_to(&path, &earlier)?;
                undone.edited_since.push(path);
            } else {
                unsnapshotted.restore_file(&path, Some(&displaced))?;
                undone.files.push(path);
            }
        }
        [undone.displaced, undone.earlier] =
            [displaced, earlier].map(|it| it.exists().then_some(it));
        Ok(undone)
    }

    /// For a killed run, returns the trees without and with the agent's changes, and the files
    /// written after the time `died`, which are the user's. The earlier content of those files is
    /// written to the folder `earlier`.
    fn after_kill(
        &self,
        repository: &Repository,
        died: SystemTime,
        earlier: &Path,
    ) -> Result<(TreeId, TreeId, Vec<PathBuf>)> {
        let (store, now) = (repository.store(), repository.working_tree()?);
        let changes = self.changes(repository, &now)?.into_iter();
        let (users, agents): (Vec<_>, Vec<_>) =
            changes.partition(|it| has_file_newer(&repository.root().join(&it.path), died));
        for changed in &users {
            if let Some(old) = changed.old.as_ref().filter(|it| it.is_file()) {
                filesystem::write(&earlier.join(&changed.path), store.content(old)?)?;
            }
        }
        Ok((
            store.reverse_changes(&now, agents)?,
            now,
            users.into_iter().map(|it| it.path).collect(),
        ))
    }
}
