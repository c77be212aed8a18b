//! The pool of folders that workspaces are built in. Reusing a checkout is far quicker than
//! making one.

use std::fs::{self, File};
use std::path::PathBuf;

use proofmark_exec::{Layout, Mount};

use super::Occupant;
use crate::error::At;
use crate::{Repository, Result, folders};

pub struct Slot {
    folder: PathBuf,
    _lock: File,
}

impl Slot {
    /// Locks the first free folder. A trial never gets one that an agent has had.
    pub fn claim(repository: &Repository, occupant: Occupant) -> Result<Self> {
        let pool = if occupant == Occupant::Agent { "agent" } else { "trial" };
        let mut number = 0;
        loop {
            number += 1;
            let folder = repository.cache.join(format!("{pool}-{number}"));
            fs::create_dir_all(&folder).at(&folder)?;
            let lock = File::create(folder.join("lock")).at(&folder)?;
            match lock.try_lock() {
                Err(fs::TryLockError::WouldBlock) => continue,
                locked => locked.map_err(Into::into).at(&folder)?,
            }
            let slot = Self { folder, _lock: lock };
            folders::remove(&slot.private())?;
            fs::create_dir_all(slot.shared()).at(slot.shared())?;
            return Ok(slot);
        }
    }

    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    pub fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    /// What lasts for one workspace only.
    pub fn private(&self) -> PathBuf {
        self.folder.join("private")
    }

    /// The part of it that commands can reach, at the same path.
    pub fn shared(&self) -> PathBuf {
        self.private().join("shared")
    }

    pub fn share(&self, layout: &mut Layout) {
        layout.mounts.push(Mount::Writable { source: self.shared(), target: self.shared() });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Layers can be large. Whatever stays is removed at the next claim.
        let _ = folders::remove(&self.private());
    }
}
