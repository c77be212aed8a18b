//! Puts an accepted tree into the working tree.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

use proofmark_exec::Cancel;

use crate::backup::Backup;
use crate::ignored::check_ignored_files_survive;
use crate::rollback::DeliveryRollback;
use crate::{Error, IgnoredPath, Repository, Result, TreeId, filesystem, git};

impl Repository {
    /// Waits until no other run is delivering. Other runs then wait until the returned lock is
    /// dropped.
    pub fn lock_delivery(&self, cancel: &Cancel) -> Result<File> {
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

    /// Copies the ignored files that an in-place run created from `displaced` back into the working
    /// tree, since the run's patch may need them. No existing file is replaced.
    pub fn add_ignored_files(&self, displaced: &Path) -> Result<()> {
        let made = Backup::at(self, displaced.into());
        let mut new: Vec<_> = made.copies().into_keys().collect();
        new.retain(|path| {
            self.root().join(path).symlink_metadata().is_err()
                && !filesystem::is_obstructed(self.root(), path)
        });
        let ignored =
            self.pinned_git().args(["check-ignore", "-z", "--stdin"]).input_paths(&new).found()?;
        git::records(&ignored).try_for_each(|path| made.restore_file(&git::path(path), None))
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
            let ignored: Vec<_> =
                IgnoredPath::list(work_tree)?.into_iter().map(|it| it.path).collect();
            check_ignored_files_survive(self.root(), &ignored, &changes)?;
            // Git would also overwrite an ignored file at the same path as a new file.
            for added in changes.iter().filter(|it| it.old.is_none()) {
                let present = self.root().join(&added.path).symlink_metadata();
                if present.is_ok_and(|found| !found.is_dir())
                    && !filesystem::is_obstructed(self.root(), &added.path)
                {
                    return Err(Error::InTheWay(added.path.clone()));
                }
            }
            let switch = ["read-tree", "-m", "-u", base.as_str(), candidate.as_str()];
            let originals = DeliveryRollback::keep(work_tree, &changes)?;
            work_tree.git().args(switch).run().map_err(|error| originals.roll_back(error))?;
            tracing::debug!(%base, %candidate, files = changes.len(), "switched the working tree");
            Ok(true)
        })
    }
}
