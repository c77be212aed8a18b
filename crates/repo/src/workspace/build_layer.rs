//! Keeps compiled dependencies between trials, in a private layer over the user's build cache.
//!
//! A layer is filled once, by building the base, and is read-only afterwards. So nothing that a
//! candidate compiles or writes can reach another trial.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proofmark_exec::{Mount, SandboxLayout};

use crate::error::PathContext;
use crate::{Repository, Result, Sha256, filesystem};

/// A folder in which a compiler keeps its output.
#[derive(Clone, Debug)]
pub struct BuildCache {
    /// What is built there. Each purpose has a layer of its own.
    pub purpose: &'static str,
    /// The user's folder, which may not exist.
    pub folder: PathBuf,
    /// The environment variable that tells the compiler to use another folder.
    pub variable: &'static str,
    /// Whether the compiler takes output as current if it is newer than the source.
    pub goes_by_time: bool,
    /// Whether it rounds those times to seconds, as mypy does. No trial may then start in the second
    /// in which the layer was filled.
    pub compares_whole_seconds: bool,
}

/// A private layer over one [`BuildCache`]. Its lock keeps `proofmark clean` and other runs from
/// removing it while it is in use.
pub struct BuildLayer {
    cache: BuildCache,
    store: PathBuf,
    lock: File,
    is_filled: bool,
}

impl BuildLayer {
    /// Opens the layer for `cache`. `content` stands for all that decides which dependencies are
    /// built, and layers for any other content are removed. `None` if another run is filling it.
    pub fn open(repository: &Repository, cache: BuildCache, content: &str) -> Result<Option<Self>> {
        let short_hash = |text: &str| Sha256::of(text).as_str()[..12].to_owned();
        let prefix =
            format!("build-{}-{}-", cache.purpose, short_hash(&cache.folder.to_string_lossy()));
        let store = repository.cache.join(format!("{prefix}{}", short_hash(content)));
        fs::create_dir_all(&store).at(&store)?;
        let lock = File::create(store.join("lock")).at(&store)?;
        if lock.try_lock_shared().is_err() {
            return Ok(None);
        }
        let is_filled = store.join("filled").exists();
        if !is_filled {
            if lock.try_lock().is_err() {
                return Ok(None);
            }
            // A killed run may have left half-written output.
            filesystem::remove(&store.join("upper"))?;
            remove_idle(&repository.cache, &prefix)?;
        }
        Ok(Some(Self { cache, store, lock, is_filled }))
    }

    /// If this is false, the next workspace that gets the layer writes to it.
    pub fn is_filled(&self) -> bool {
        self.is_filled
    }

    /// Makes the layer read-only. Call this after closing the workspace that wrote to it.
    pub fn mark_filled(&mut self) -> Result<()> {
        if self.cache.compares_whole_seconds {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            thread::sleep(Duration::from_millis(1_020 - u64::from(now.subsec_millis())));
        }
        fs::create_dir_all(self.store.join("upper")).at(&self.store)?;
        fs::write(self.store.join("filled"), "").at(&self.store)?;
        self.is_filled = true;
        self.lock.lock_shared().at(&self.store)
    }

    pub(super) fn goes_by_time(&self) -> bool {
        self.cache.goes_by_time
    }

    /// Puts the layer, over the user's cache, where the compiler will look.
    pub(super) fn mount(&self, layout: &mut SandboxLayout) -> Result<()> {
        let BuildCache { folder, variable, .. } = &self.cache;
        let (empty, users) = (self.store.join("empty"), folder.canonicalize().ok());
        fs::create_dir_all(&empty).at(&empty)?;
        let target = match (&users, folder.strip_prefix(&layout.root)) {
            (Some(real), _) => real.clone(),
            (None, Ok(inside)) if !filesystem::is_obstructed(&layout.files, inside) => {
                folder.clone()
            }
            // A folder cannot be made outside the workspace, except in the sandbox's own `/run`.
            (None, _) => {
                let target = Path::new("/run/proofmark").join(variable.to_lowercase());
                layout.env.push((variable.into(), target.clone().into()));
                target
            }
        };
        layout
            .mounts
            .retain(|it| !matches!(it, Mount::Overlay { target: own, .. } if *own == target));
        let layer = self.is_filled.then(|| self.store.join("upper"));
        let sources = layer.into_iter().chain([users.unwrap_or(empty)]).collect();
        let store = (!self.is_filled).then(|| self.store.clone());
        layout.mounts.push(Mount::Overlay { sources, target, store });
        Ok(())
    }
}

/// Removes the layers in `parent` whose names start with `prefix` and that no run has locked.
fn remove_idle(parent: &Path, prefix: &str) -> Result<()> {
    for entry in fs::read_dir(parent).at(parent)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && let Ok(lock) = File::open(entry.path().join("lock"))
            && lock.try_lock().is_ok()
        {
            filesystem::remove(&entry.path())?;
        }
    }
    Ok(())
}
