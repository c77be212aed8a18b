//! Takes back what an agent did to the working tree, and keeps what was done since.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{DOUBTFUL, RECORD, Record, VERSION, exact_copies, runs_latest_first, unseen_copies};
use crate::error::At;
use crate::folders::Mirror;
use crate::heartbeat::Heartbeat;
use crate::ignored::has_file_newer;
use crate::{Error, Repository, Result, TreeId, folders};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// What the agent had been asked.
    pub label: String,
    pub files: Vec<PathBuf>,
    /// Brings back what was undone, if git sees any of it.
    pub patch: Option<PathBuf>,
    /// Holds what the ignored files among them were before the undo.
    pub displaced: Option<PathBuf>,
    /// Files that stay as they are, since the user may have written them last.
    pub edited_since: Vec<PathBuf>,
    /// Holds what those were before the agent began.
    pub earlier: Option<PathBuf>,
}

impl Repository {
    /// Takes back the last headless run that changed a file. `None` if there is none.
    pub fn undo_last_run(&self) -> Result<Option<Undone>> {
        for folder in runs_latest_first(self.state()) {
            let undone = self.undo(&folder)?;
            if !undone.files.is_empty() || !undone.edited_since.is_empty() {
                return Ok(Some(undone));
            }
        }
        Ok(None)
    }

    /// Goes back to the checkpoint in `folder`, and deletes that.
    pub fn undo(&self, folder: &Path) -> Result<Undone> {
        let lock = File::create(folder.join("lock")).at(folder)?;
        if lock.try_lock().is_err() {
            return Err(Error::usage(
                "a run is still at work here",
                "Stop it, or wait for it to end.",
            ));
        }
        let undone = Record::read(folder)?.map(|record| record.undo(self, folder)).transpose()?;
        folders::remove(folder).map(|()| undone.unwrap_or_default())
    }

    /// Reverses the change from `before` to `after` in the working tree.
    pub fn take_back(&self, before: &TreeId, after: &TreeId) -> Result<Undone> {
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
            return Ok(Undone::default());
        }
        let patch = Some(self.rescue(&target, &now)?);
        if !self.switch_working_tree(&now, &target)? {
            return Err(Error::usage(
                "something is changing the working tree",
                "Nothing was undone.",
            ));
        }
        let files = store.changes(&now, &target)?.into_iter().map(|it| it.path).collect();
        Ok(Undone { files, patch, ..Undone::default() })
    }
}

impl Record {
    /// `None` for an agent that was killed before it could act.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD);
        let Ok(stored) = fs::read(&path) else { return Ok(None) };
        let record = serde_json::from_slice(&stored).ok().filter(|it: &Self| it.version == VERSION);
        let hint = "A later release may have written it. Upgrade Proofmark.";
        record
            .ok_or_else(|| Error::usage(format!("{} cannot be read", path.display()), hint))
            .map(Some)
    }

    fn undo(self, repository: &Repository, folder: &Path) -> Result<Undone> {
        let (store, unseen) = (repository.store(), unseen_copies(repository, folder));
        let ended = self.ended.as_ref().map_or_else(|| Heartbeat::stopped(folder), |it| it.1);
        let earlier = repository.rescue_folder();
        let (before, after, edited_since) = match &self.ended {
            Some((after, _)) => (self.before.clone(), after.clone(), Vec::new()),
            None => self.after_kill(repository, ended, &earlier)?,
        };
        let mut undone = repository.take_back(&before, &after).map_err(|error| match error {
            Error::Usage { problem, hint } if !unseen.changed().is_empty() => Error::usage(
                problem,
                format!(
                    "{hint}\nThe ignored files are as they were in {}",
                    unseen.folder.display()
                ),
            ),
            other => other,
        })?;
        let (exact, now) = (exact_copies(repository, folder), repository.working_tree()?);
        for path in exact.changed().iter().filter(|path| undone.files.contains(path)) {
            if store.entry(&now, path)? == store.entry(&self.before, path)? {
                exact.put_back(path, None)?;
                folders::touch(&repository.root().join(path));
            }
        }

        (undone.label, undone.edited_since) = (self.label, edited_since);
        for path in self.doubtful.into_iter().map(PathBuf::from) {
            Mirror::EXACT.copy(&folder.join(DOUBTFUL).join(&path), &earlier.join(&path))?;
            undone.edited_since.push(path);
        }
        let displaced = repository.rescue_folder();
        for path in unseen.changed() {
            if has_file_newer(&repository.root().join(&path), ended) {
                unseen.hand_over(&path, &earlier)?;
                undone.edited_since.push(path);
            } else {
                unseen.put_back(&path, Some(&displaced))?;
                undone.files.push(path);
            }
        }
        [undone.displaced, undone.earlier] =
            [displaced, earlier].map(|it| it.exists().then_some(it));
        Ok(undone)
    }

    /// The trees without and with the agent's changes, and the files that were written after it
    /// `died`. What those were before goes to the folder `earlier`.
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
                folders::write(&earlier.join(&changed.path), store.content(old)?)?;
            }
        }
        Ok((store.without(&now, agents)?, now, users.into_iter().map(|it| it.path).collect()))
    }
}
