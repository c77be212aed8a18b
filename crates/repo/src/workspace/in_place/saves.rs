//! Separates the files that the user saves during an in-place run from those that commands write,
//! so that the user's saves survive when their working tree is restored.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{InPlace, InPlaceState};
use crate::backup::is_same;
use crate::filesystem::{self, CopyOptions};
use crate::{ChangedPath, Repository, Result, TreeId};

/// The files that a trial's commands are known to write.
#[derive(Clone)]
pub struct WrittenByChecks {
    /// The files that checks create. This set is remembered from run to run.
    made: BTreeSet<PathBuf>,
    /// The existing files that checks change or delete, and the new ones with random names.
    changed: BTreeSet<PathBuf>,
    /// Where `made` is stored.
    file: PathBuf,
}

impl WrittenByChecks {
    pub fn load(repository: &Repository) -> Self {
        let file = repository.cache.join("written-by-checks.json");
        let made = serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
        Self { made, changed: BTreeSet::new(), file }
    }

    /// Forgets the files that exist before the run, since the user may have created a file where a
    /// check once did.
    pub fn forget_existing(&mut self, root: &Path) {
        self.made.retain(|path| root.join(path).symlink_metadata().is_err());
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.made.contains(path) || self.changed.contains(path)
    }
}

/// A file that was written or deleted during a trial.
pub struct TrialEdit {
    path: PathBuf,
    is_new: bool,
    is_ignored: bool,
    is_deleted: bool,
}

impl InPlace<'_> {
    pub fn begin_wait(&self, is_idle: bool) -> Result<()> {
        let waiting = is_idle.then(|| self.snapshot()).transpose()?;
        let state = &mut *self.state();
        (state.waiting, state.ignored) = (waiting, self.list_ignored_files()?);
        Ok(())
    }

    pub fn end_wait(&self) -> Result<()> {
        let Some(before) = self.state().waiting.take() else { return Ok(()) };
        let now = self.snapshot()?;
        self.keep_saves(&mut self.state(), &before, &now, &|_, _| true).map(drop)
    }

    /// The edits since the last checkout that are not known to be a check's.
    pub fn unattributed_edits(&self) -> Result<Vec<TrialEdit>> {
        let (current, state) = (self.snapshot()?, self.state());
        let changes = self
            .work_tree
            .repository
            .store()
            .changes(state.journal.last_checked_out(), &current)?;
        let seen =
            changes.into_iter().filter(|it| !self.was_only_unignored(&state, it)).map(|it| {
                TrialEdit {
                    is_new: it.old.is_none(),
                    is_deleted: it.new.is_none(),
                    path: it.path,
                    is_ignored: false,
                }
            });
        let ignored = self.written_ignored_files(&state)?.into_iter();
        let ignored = ignored.map(|path| TrialEdit {
            is_new: !state.ignored.contains_key(&path),
            path,
            is_ignored: true,
            is_deleted: false,
        });
        Ok(seen.chain(ignored).filter(|it| !state.written_by_checks.contains(&it.path)).collect())
    }

    /// Attributes each of `edits` to the checks if their replay, which started at `began`, made the
    /// same edit in `copy`. The other edits are the user's. Returns whether one of those changes a
    /// file of the tree under trial.
    pub fn attribute_by_replay(
        &self,
        edits: Vec<TrialEdit>,
        copy: &Path,
        began: SystemTime,
    ) -> bool {
        let in_copy = filesystem::written_since(copy, began);
        let shape =
            |path: &Path| (path.components().count(), path.extension().map(ToOwned::to_owned));
        // A file with a random name has another name in the copy, so such files are matched by
        // depth and extension.
        let only_in_copy = in_copy
            .iter()
            .filter(|path| self.work_tree.folder.join(path).symlink_metadata().is_err());
        let random: BTreeSet<_> = only_in_copy
            .filter(|it| {
                !it.starts_with(".git") && !it.ancestors().any(crate::ignored::is_disposable)
            })
            .map(|it| shape(it))
            .collect();
        let InPlaceState { written_by_checks: known, deleted_by_user, .. } = &mut *self.state();
        let mut has_save = false;
        for TrialEdit { path, is_new, is_ignored, is_deleted } in edits {
            match if is_deleted {
                copy.join(&path).symlink_metadata().is_err()
            } else {
                in_copy.contains(&path)
            } {
                true if is_new => known.made.insert(path),
                true => known.changed.insert(path),
                false if is_new && random.contains(&shape(&path)) => known.changed.insert(path),
                false => {
                    has_save |= !is_new && !is_ignored;
                    deleted_by_user.extend(is_deleted.then_some(path));
                    continue;
                }
            };
        }
        // If this write fails, the next run merely replays the checks again.
        let _ = filesystem::write_json(&known.file, &known.made);
        has_save
    }

    /// Adds the user's changes between two trees to the tree that will be restored, and updates the
    /// backups of the ignored files that the user wrote. `is_users` gets a path and whether the
    /// file was deleted. Returns `before` with the user's changes applied.
    pub(super) fn keep_saves(
        &self,
        state: &mut InPlaceState,
        before: &TreeId,
        after: &TreeId,
        is_users: &dyn Fn(&Path, bool) -> bool,
    ) -> Result<TreeId> {
        if state.journal.has_backup {
            for path in
                self.written_ignored_files(state)?.iter().filter(|path| is_users(path, false))
            {
                match state.journal.masked.iter().find(|(masked, _)| masked == path.as_os_str()) {
                    Some((_, placeholder)) => self.keep_lines_added_to(placeholder, path)?,
                    None => self.backup().save(path)?,
                }
            }
        }
        let store = self.work_tree.repository.store();
        let mut saves = store.changes(before, after)?;
        saves.retain(|it| {
            !self.was_only_unignored(state, it) && is_users(&it.path, it.new.is_none())
        });
        for save in &saves {
            self.keep_save(state, before, save)?;
            self.save(&state.journal)?;
        }
        store.edit(before, &saves.into_iter().map(|it| (it.path, it.new)).collect::<Vec<_>>())
    }

    /// Merges one save into the user's tree. A merge is needed because the user may have edited the
    /// checked-out version of the file and not their own.
    fn keep_save(
        &self,
        state: &mut InPlaceState,
        before: &TreeId,
        save: &ChangedPath,
    ) -> Result<()> {
        let (repository, store) = (self.work_tree.repository, self.work_tree.repository.store());
        let users = state.journal.users_tree().clone();
        let as_saved = store.edit(&users, &[(save.path.clone(), save.new.clone())])?;
        let merged = store.merge_file(&users, before, save)?;
        tracing::debug!(path = ?save.path, has_conflict = merged.is_none(), "keeping a user's save");
        if merged.is_none() {
            // On a conflict the save wins, since the user's editor shows it. The version that it
            // replaces is rescued as a patch.
            state.rescued.push(repository.rescue(&as_saved, &users)?);
        }
        let merged = merged.unwrap_or_else(|| as_saved.clone());
        let exact_copy = self.exact_copy(&save.path);
        match merged == as_saved {
            true => {
                CopyOptions::LENIENT.copy(&self.work_tree.folder.join(&save.path), &exact_copy)?
            }
            false => filesystem::remove(&exact_copy)?,
        }
        state.journal.swapped.insert(save.path.clone().into());
        state.journal.with_saves = Some(merged);
        Ok(())
    }

    /// Whether a file that looks new was there all along, and has only stopped being ignored.
    fn was_only_unignored(
        &self,
        state: &InPlaceState,
        ChangedPath { path, old, .. }: &ChangedPath,
    ) -> bool {
        let is_unchanged = state
            .ignored
            .get(path)
            .is_some_and(|it| is_same(&self.work_tree.folder.join(path), it));
        old.is_none() && (is_unchanged || path.ancestors().any(|it| state.withheld.contains(it)))
    }

    fn written_ignored_files(&self, state: &InPlaceState) -> Result<Vec<PathBuf>> {
        let is_written = |path: &PathBuf| {
            state
                .ignored
                .get(path)
                .is_none_or(|old| !is_same(&self.work_tree.folder.join(path), old))
        };
        Ok(self.list_ignored_files()?.into_keys().filter(is_written).collect())
    }
}
