//! Restores the user's working tree after an in-place run was killed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{InPlace, folder, lock, paths};
use crate::error::PathContext;
use crate::heartbeat::Heartbeat;
use crate::ignored::has_file_newer;
use crate::{Repository, Result, filesystem};

/// What was done about an in-place run that was killed.
#[derive(Debug)]
pub enum Recovery {
    /// The working tree was restored. `displaced` lists the patches and folders that hold the edits
    /// which this removed.
    Restored { displaced: Vec<PathBuf> },
    /// HEAD has moved since, so the tree was left alone. `work` is a patch of the uncommitted
    /// work that the run started with.
    Superseded { work: PathBuf },
}

impl Repository {
    /// Restores the working tree if an in-place run was killed. Call it before anything else.
    pub fn recover(&self) -> Result<Option<Recovery>> {
        let path = folder(self).join("journal.json");
        if !path.exists() {
            return Ok(None);
        }
        let lock = lock(self)?;
        let Ok(stored) = fs::read(&path) else { return Ok(None) };
        let journal = serde_json::from_slice(&stored).map_err(Into::into).at(&path)?;
        let recovery = InPlace::with(self, lock, journal)?.recover()?;
        tracing::debug!(?recovery, "finished the recovery");
        Ok(Some(recovery))
    }
}

impl InPlace<'_> {
    fn recover(self) -> Result<Recovery> {
        let state = &mut *self.state();
        let (repository, store) = (self.work_tree.repository, self.work_tree.repository.store());
        let died = Heartbeat::stopped(&folder(repository));
        tracing::debug!(original = %state.journal.original, had_agent = state.journal.had_agent, "recovering from a killed in-place run");
        self.unhide(state)?;
        self.unmask(state, |file| has_file_newer(file, died))?;
        let journal = &state.journal;
        if repository.commit("HEAD")? != journal.head {
            let head = journal.head.as_ref().map(|head| repository.tree_of(head));
            let work = repository
                .rescue(&head.unwrap_or_else(|| store.empty_tree())?, journal.users_tree())?;
            self.rescue_ignored_files()?;
            filesystem::remove(&folder(repository))?;
            return Ok(Recovery::Superseded { work });
        }
        // Start the index from the last checked-out tree, so that its files are in the snapshot
        // even if they are ignored.
        let last = journal.last_checked_out().clone();
        self.work_tree.git().args(["read-tree", "--reset", last.as_str()]).run()?;
        let current = self.work_tree.snapshot(&paths(&journal.ignored))?;
        // The kill may have come half-way through a checkout. A file that still has the previous
        // tree's content is then not a save by the user.
        let mut previous_entries = BTreeSet::new();
        if let [.., previous, _] = &journal.checked_out[..] {
            previous_entries
                .extend(store.changes(previous, &last)?.into_iter().map(|it| (it.path, it.old)));
        }
        let (had_agent, swapped) = (journal.had_agent, journal.swapped.clone());
        let by_checks = state.written_by_checks.clone();
        let is_users = |path: &Path, is_deleted| {
            let is_from_checkout = store
                .entry(&current, path)
                .is_ok_and(|it| previous_entries.contains(&(path.into(), it)));
            match is_deleted {
                true => !had_agent && !swapped.contains(path.as_os_str()),
                false => {
                    has_file_newer(&repository.root().join(path), died)
                        || !had_agent && !is_from_checkout && !by_checks.contains(path)
                }
            }
        };
        let explained = self.keep_saves(state, &last, &current, &is_users)?;
        let restored = state.journal.users_tree().clone();
        let is_ours = [&restored, &explained].contains(&&current)
            || state.journal.checked_out.contains(&current);
        state
            .rescued
            .extend((!is_ours).then(|| repository.rescue(&restored, &current)).transpose()?);
        self.finish(state, &restored)?;
        Ok(Recovery::Restored { displaced: std::mem::take(&mut state.rescued) })
    }
}
