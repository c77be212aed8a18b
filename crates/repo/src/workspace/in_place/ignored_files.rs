//! Leaves the user's ignored files as an in-place run found them, apart from dependency and build
//! folders.

use std::fs;
use std::path::{Path, PathBuf};

use proofmark_exec::Mask;

use super::{InPlace, Journal, State, folder, paths};
use crate::backup::Listing;
use crate::{Backup, Ignored, Result, ignored};

impl InPlace<'_> {
    pub(super) fn backup(&self) -> Backup {
        let repository = self.work_tree.repository;
        Backup::at(repository, folder(repository).join("ignored"))
    }

    pub(super) fn list_ignored_files(&self) -> Result<Listing> {
        Ok(self.backup().originals(&Ignored::list(&self.work_tree)?))
    }

    pub(super) fn back_up_ignored_files(&self, state: &mut State) -> Result<()> {
        if state.journal.has_backup {
            return Ok(());
        }
        let (backup, root) = (self.backup(), &self.work_tree.folder);
        state.ignored = self.list_ignored_files()?;
        state.ignored.keys().try_for_each(|path| backup.save(path))?;
        let journal = &mut state.journal;
        journal.replaceable = journal.ignored.clone();
        journal.replaceable.retain(|path| ignored::is_replaceable(&root.join(path)));
        journal.has_backup = true;
        Ok(())
    }

    pub(super) fn restore_ignored_files(&self, state: &mut State) -> Result<()> {
        if !state.journal.has_backup {
            return Ok(());
        }
        let (backup, root) = (self.backup(), &self.work_tree.folder);
        let (copies, replaceable) = (backup.copies(), paths(&state.journal.replaceable));
        let mut added: Vec<_> = self.list_ignored_files()?.into_keys().collect();
        added.retain(|path| {
            !copies.contains_key(path) && !replaceable.iter().any(|it| path.starts_with(it))
        });
        let displaced = state.displaced.clone();
        for path in added.iter().chain(&backup.changed()) {
            backup.put_back(path, (!state.written_by_checks.holds(path)).then_some(&displaced))?;
        }
        let was_there: Vec<_> = paths(&state.journal.ignored)
            .into_iter()
            .chain(paths(&state.journal.empty_folders))
            .collect();
        for path in &added {
            let mut made = path.ancestors().skip(1).take_while(|it| {
                !was_there.iter().any(|old| old.starts_with(it)) && *it != Path::new("")
            });
            // Only an empty folder goes.
            let _ = made.try_for_each(|folder| fs::remove_dir(root.join(folder)));
        }
        Ok(())
    }

    /// For a tree that is left as it is: keeps the copies of what the run may have changed.
    pub(super) fn rescue_ignored_files(&self) -> Result<()> {
        let repository = self.work_tree.repository;
        if !self.backup().keep_changed(&|_| false)?.is_empty() {
            let _ = fs::rename(folder(repository).join("ignored"), repository.rescue_folder());
        }
        Ok(())
    }

    /// Replaces each ignored file that has one of these `masks` by its stand-in.
    pub(super) fn mask(&self, journal: &mut Journal, masks: &[Mask]) -> Result<()> {
        let (backup, copies) = (self.backup(), self.backup().copies());
        let inside =
            |mask: &Mask| Some(PathBuf::from(mask.path.strip_prefix(&self.work_tree.folder).ok()?));
        for (path, mask) in masks.iter().filter_map(|mask| Some((inside(mask)?, mask))) {
            if copies.contains_key(&path) && !self.work_tree.folder.join(&path).is_symlink() {
                journal.masked.push(path.clone().into());
                self.save(journal)?;
                backup.cover(&path, &mask.content)?;
            }
        }
        Ok(())
    }

    /// Whatever was written over a stand-in lacks the secrets, so it never takes the file's place.
    pub(super) fn unmask(&self, journal: &mut Journal) -> Result<()> {
        let masked = paths(&std::mem::take(&mut journal.masked));
        masked.iter().try_for_each(|path| self.backup().put_back(path, None))
    }
}
