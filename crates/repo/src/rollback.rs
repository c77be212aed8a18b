//! Rolls back a delivery that fails half-way, which git would leave with some files new and some
//! truncated.

use std::ffi::OsString;
use std::fs;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::work_tree::WorkTree;
use crate::{ChangedPath, Error, Result};

/// Exact copies of the user's files that `changes` are about to replace.
pub struct DeliveryRollback<'a> {
    work_tree: &'a WorkTree<'a>,
    changes: &'a [ChangedPath],
    copies: TempDir,
}

impl<'a> DeliveryRollback<'a> {
    pub fn keep(work_tree: &'a WorkTree<'a>, changes: &'a [ChangedPath]) -> Result<Self> {
        let state = work_tree.repository.state();
        let this = Self { work_tree, changes, copies: tempfile::tempdir_in(state).at(state)? };
        for ChangedPath { path, .. } in this.replaced() {
            CopyOptions::EXACT
                .copy(&work_tree.folder.join(path), &this.copies.path().join(path))?;
        }
        Ok(this)
    }

    /// Restores the files after the failure `cause`. Returns the error to report, which is `cause`
    /// itself if every file was restored.
    pub fn roll_back(self, cause: Error) -> Error {
        match self.remove_written_files().and_then(|()| self.restore_missing_files()) {
            Ok(()) => cause,
            Err(_) => Error::HalfDelivered { cause: cause.into(), originals: self.copies.keep() },
        }
    }

    fn replaced(&self) -> impl Iterator<Item = &ChangedPath> {
        self.changes.iter().filter(|it| it.old.is_some())
    }

    /// Removes the files that git wrote in full or in part. This comes first, since the disk may be
    /// full. A file with any other content was just saved by the user, and stays.
    fn remove_written_files(&self) -> Result<()> {
        let root = &self.work_tree.folder;
        for ChangedPath { path, new, .. } in self.changes {
            let (file, original) = (root.join(path), self.copies.path().join(path));
            let is_original = original
                .symlink_metadata()
                .is_ok_and(|it| filesystem::has_same_metadata(&file, &it));
            let Some(new) =
                new.as_ref().filter(|_| !is_original && !filesystem::is_obstructed(root, path))
            else {
                continue;
            };
            let link =
                fs::read_link(&file).map(|target| target.into_os_string().into_encoded_bytes());
            let Ok(written) = link.or_else(|_| fs::read(&file)) else { continue };
            let mut place = OsString::from("--path=");
            place.push(path);
            let whole =
                self.work_tree.git().args(["cat-file", "--filters"]).args([place]).args([&new.id]);
            if whole
                .bytes()
                .or_else(|_| self.work_tree.repository.store().content(new))?
                .starts_with(&written)
            {
                filesystem::remove(&file)?;
            }
        }
        Ok(())
    }

    /// Copies back each original whose path is now free.
    fn restore_missing_files(&self) -> Result<()> {
        for ChangedPath { path, .. } in self.replaced() {
            let file = self.work_tree.folder.join(path);
            // Git may have made folders where the file was.
            let inside = WalkDir::new(&file)
                .follow_root_links(false)
                .contents_first(true)
                .into_iter()
                .flatten();
            inside.for_each(|entry| drop(fs::remove_dir(entry.path())));
            if file.symlink_metadata().is_err() {
                CopyOptions::EXACT.copy(&self.copies.path().join(path), &file)?;
            }
        }
        Ok(())
    }
}
