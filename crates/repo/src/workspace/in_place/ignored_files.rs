//! Backs up, masks and restores the user's ignored files during an in-place run. Folders of
//! dependencies and build output are not backed up.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use proofmark_exec::FileMask;

use super::{InPlace, InPlaceJournal, InPlaceState, folder, paths};
use crate::backup::{Backup, FileListing};
use crate::error::PathContext;
use crate::{IgnoredPath, Result, ignored};

impl InPlace<'_> {
    pub(super) fn backup(&self) -> Backup {
        let repository = self.work_tree.repository;
        Backup::at(repository, folder(repository).join("ignored"))
    }

    pub(super) fn list_ignored_files(&self) -> Result<FileListing> {
        Ok(self.backup().irreplaceable_files(&IgnoredPath::list(&self.work_tree)?))
    }

    pub(super) fn back_up_ignored_files(&self, state: &mut InPlaceState) -> Result<()> {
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

    pub(super) fn restore_ignored_files(&self, state: &mut InPlaceState) -> Result<()> {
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
            backup.restore_file(path, Some(&displaced))?;
        }
        let was_there: Vec<_> = paths(&state.journal.ignored)
            .into_iter()
            .chain(paths(&state.journal.empty_folders))
            .collect();
        for path in &added {
            let mut made = path.ancestors().skip(1).take_while(|it| {
                !was_there.iter().any(|old| old.starts_with(it)) && *it != Path::new("")
            });
            // `remove_dir` fails on a folder that is not empty, which ends the loop.
            let _ = made.try_for_each(|folder| fs::remove_dir(root.join(folder)));
        }
        Ok(())
    }

    /// Moves the backups of changed ignored files to `rescued/`. This is for when the working tree
    /// is not restored.
    pub(super) fn rescue_ignored_files(&self) -> Result<()> {
        let repository = self.work_tree.repository;
        if !self.backup().keep_changed()?.is_empty() {
            let _ = fs::rename(folder(repository).join("ignored"), repository.rescue_folder());
        }
        Ok(())
    }

    /// Overwrites each ignored file that has a mask and a backup with its placeholder.
    pub(super) fn mask(&self, journal: &mut InPlaceJournal, masks: &[FileMask]) -> Result<()> {
        let copies = self.backup().copies();
        let inside = |mask: &FileMask| {
            Some(PathBuf::from(mask.path.strip_prefix(&self.work_tree.folder).ok()?))
        };
        for (path, mask) in masks.iter().filter_map(|mask| Some((inside(mask)?, mask))) {
            if copies.contains_key(&path) && !self.work_tree.folder.join(&path).is_symlink() {
                journal.masked.push((path.into(), mask.content.clone()));
                self.save(journal)?;
                fs::write(&mask.path, &mask.content).at(&mask.path)?;
            }
        }
        Ok(())
    }

    /// Restores the masked files. An edited placeholder lacks the secrets, so it never replaces the
    /// real file. But if `is_users` says that the user edited it, the new lines are appended to the
    /// real file.
    pub(super) fn unmask(
        &self,
        state: &mut InPlaceState,
        is_users: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        for (path, placeholder) in std::mem::take(&mut state.journal.masked) {
            let (path, file) = (Path::new(&path), self.work_tree.folder.join(&path));
            is_users(&file).then(|| self.keep_lines_added_to(&placeholder, path)).transpose()?;
            let is_edited = fs::read(&file).is_ok_and(|it| it != placeholder.as_bytes());
            self.backup().restore_file(path, is_edited.then_some(&state.displaced))?;
        }
        Ok(())
    }

    /// Appends the lines that the user added to a placeholder to the backup of the real file. In a
    /// `.env` file the last value of a name wins, so this also carries over a changed value.
    pub(super) fn keep_lines_added_to(&self, placeholder: &str, path: &Path) -> Result<()> {
        let copy = self.backup().folder.join(path);
        let (mut real, saved) = (
            fs::read(&copy).at(&copy)?,
            fs::read(self.work_tree.folder.join(path)).unwrap_or_default(),
        );
        let is_new = |line: &&[u8]| {
            !placeholder.as_bytes().lines().chain(real.lines()).any(|it| it == *line)
        };
        let added: Vec<_> = saved.lines().filter(is_new).collect();
        if added.is_empty() {
            return Ok(());
        }
        real.extend((!real.ends_with(b"\n")).then_some(b'\n'));
        real.extend(added.iter().flat_map(|line| [line, &b"\n"[..]].concat()));
        fs::write(&copy, real).at(copy)
    }
}
