//! Takes back a delivery that fails half-way. Git would leave some files new and some cut short.

use std::ffi::OsString;
use std::fs;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::At;
use crate::folders::{self, Mirror};
use crate::work_tree::WorkTree;
use crate::{ChangedPath, Error, Result};

/// Exact copies of the user's files that `changes` are about to replace.
pub struct Originals<'a> {
    work_tree: &'a WorkTree<'a>,
    changes: &'a [ChangedPath],
    copies: TempDir,
}

impl<'a> Originals<'a> {
    pub fn keep(work_tree: &'a WorkTree<'a>, changes: &'a [ChangedPath]) -> Result<Self> {
        let state = work_tree.repository.state();
        let this = Self { work_tree, changes, copies: tempfile::tempdir_in(state).at(state)? };
        for ChangedPath { path, .. } in this.replaced() {
            Mirror::EXACT.copy(&work_tree.folder.join(path), &this.copies.path().join(path))?;
        }
        Ok(this)
    }

    /// Returns the error to tell, which is `cause` if every file is back.
    pub fn put_back_after(self, cause: Error) -> Error {
        match self.make_room().and_then(|()| self.fill_gaps()) {
            Ok(()) => cause,
            Err(_) => Error::HalfDelivered { cause: cause.into(), originals: self.copies.keep() },
        }
    }

    fn replaced(&self) -> impl Iterator<Item = &ChangedPath> {
        self.changes.iter().filter(|it| it.old.is_some())
    }

    /// Removes all that git wrote, since the disk may be full. Whatever else differs was just saved
    /// by the user, and stays.
    fn make_room(&self) -> Result<()> {
        let root = &self.work_tree.folder;
        for ChangedPath { path, new, .. } in self.changes {
            let (file, original) = (root.join(path), self.copies.path().join(path));
            let is_original =
                original.symlink_metadata().is_ok_and(|it| folders::has_stamp(&file, &it));
            let Some(new) =
                new.as_ref().filter(|_| !is_original && !folders::is_obstructed(root, path))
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
                folders::remove(&file)?;
            }
        }
        Ok(())
    }

    fn fill_gaps(&self) -> Result<()> {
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
                Mirror::EXACT.copy(&self.copies.path().join(path), &file)?;
            }
        }
        Ok(())
    }
}
