//! Puts an accepted tree into the working tree.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

use proofmark_exec::Cancel;

use crate::backup::Backup;
use crate::ignored::refuse_to_displace;
use crate::originals::Originals;
use crate::{Error, Ignored, Repository, Result, TreeId, folders, git};

impl Repository {
    /// Waits until no other run is delivering, and keeps the others waiting until it is dropped.
    pub fn await_turn(&self, cancel: &Cancel) -> Result<File> {
        self.lock("delivery.lock", |file| {
            loop {
                match file.try_lock() {
                    Err(TryLockError::WouldBlock) if !cancel.is_cancelled() => {
                        thread::sleep(Duration::from_millis(25));
                    }
                    locked => return Ok(locked?),
                }
            }
        })
    }

    /// Gives back the ignored files that an in-place run made and that `displaced` holds, since its
    /// patch may need them. None of the user's is replaced.
    pub fn add_ignored_files(&self, displaced: &Path) -> Result<()> {
        let made = Backup::at(self, displaced.into());
        let mut new: Vec<_> = made.copies().into_keys().collect();
        new.retain(|path| {
            self.root().join(path).symlink_metadata().is_err()
                && !folders::is_obstructed(self.root(), path)
        });
        let ignored =
            self.git().args(["check-ignore", "-z", "--stdin"]).input_paths(&new).found()?;
        git::records(&ignored).try_for_each(|path| made.put_back(&git::path(path), None))
    }

    /// Turns the working tree from `base` into `candidate`, leaving the index alone. Returns
    /// `false` if the working tree is not `base`. Then, or on an error, nothing has changed.
    pub fn switch_working_tree(&self, base: &TreeId, candidate: &TreeId) -> Result<bool> {
        let _no_snapshot = self.lock("tree.lock", File::lock)?;
        self.with_work_tree(|work_tree| {
            if work_tree.snapshot(&[])? != *base {
                tracing::debug!(%base, "not switching: the working tree is no longer the base");
                return Ok(false);
            }
            let changes = self.store().changes(base, candidate)?;
            let ignored: Vec<_> = Ignored::list(work_tree)?.into_iter().map(|it| it.path).collect();
            refuse_to_displace(self.root(), &ignored, &changes)?;
            // Nor does git spare an ignored file that has a new file's very name.
            for added in changes.iter().filter(|it| it.old.is_none()) {
                let present = self.root().join(&added.path).symlink_metadata();
                if present.is_ok_and(|found| !found.is_dir())
                    && !folders::is_obstructed(self.root(), &added.path)
                {
                    return Err(Error::InTheWay(added.path.clone()));
                }
            }
            let switch = ["read-tree", "-m", "-u", base.as_str(), candidate.as_str()];
            let originals = Originals::keep(work_tree, &changes)?;
            work_tree.git().args(switch).run().map_err(|error| originals.put_back_after(error))?;
            tracing::debug!(%base, %candidate, files = changes.len(), "switched the working tree");
            Ok(true)
        })
    }
}
