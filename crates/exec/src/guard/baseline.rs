//! Records the guarded files as the user left them, and restores that state.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::{GuardedPaths, git_folder};
use super::{RevertedWrite, git_config, history};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What was found at a guarded path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum FileState {
    Folder,
    Link(OsString),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    /// A special file, or a file that is unreadable or too large to keep. A change of its length is
    /// detected, but its content cannot be restored.
    Other {
        length: u64,
    },
}

/// The state of the guarded files that counts as the user's own.
#[derive(Serialize, Deserialize)]
pub struct GuardBaseline {
    pub guarded: GuardedPaths,
    /// The folder that receives a copy of each reverted write.
    copies: PathBuf,
    /// The state of each guarded path. A path that does not exist has no entry.
    contents: BTreeMap<PathBuf, FileState>,
    /// Earlier versions of guarded files that were the user's. A command may bring one back, as
    /// `git stash pop` does.
    earlier: Vec<(PathBuf, FileState)>,
    /// The commits that the refs named before the first command. A command may check out any
    /// version of a file from their history, as `git switch` does.
    commits: Option<Vec<String>>,
}

impl GuardBaseline {
    pub fn new(guarded: GuardedPaths, copies: PathBuf) -> Self {
        let (contents, earlier) = Default::default();
        Self { guarded, copies, contents, earlier, commits: None }
    }

    /// Accepts the current files as the user's. Returns whether the baseline has changed.
    pub fn refresh(&mut self) -> bool {
        let mut now = self.read_all();
        let has_changed = now != self.contents || self.commits.is_none();
        if has_changed {
            self.guarded.read_git_config();
            self.commits.get_or_insert_with(|| history::ref_tips(&self.guarded.root));
            now = self.read_all();
            let before = std::mem::replace(&mut self.contents, now);
            self.earlier.extend(
                before.into_iter().filter(|(path, it)| self.contents.get(path) != Some(it)),
            );
        }
        has_changed
    }

    /// Reads every guarded path. If one is a link, its target is guarded too, under its real path.
    fn read_all(&self) -> BTreeMap<PathBuf, FileState> {
        let mut all = BTreeMap::new();
        let (mut paths, mut seen) = (self.guarded.list(), BTreeSet::new());
        while let Some(path) = paths.pop_first() {
            let parent = path.parent().unwrap_or(&path);
            let content = match all.get(parent) {
                None if seen.contains(parent) => None,
                None | Some(FileState::Folder) => FileState::of(&path),
                Some(_) => None,
            };
            let is_link = |it: Option<&FileState>| matches!(it, Some(FileState::Link(_)));
            if is_link(content.as_ref()) || is_link(all.get(parent)) {
                let real = path.canonicalize().unwrap_or_default();
                let is_new =
                    |it: &&Path| self.guarded.is_writable_by_commands(it) && !seen.contains(*it);
                paths.extend(real.ancestors().filter(is_new).map(PathBuf::from));
            }
            // Paths that are not UTF-8 are left out, because the watchdog gets the baseline as
            // JSON.
            all.extend(content.filter(|_| path.to_str().is_some()).map(|it| (path.clone(), it)));
            seen.insert(path);
        }
        all
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.guarded.would_guard(path)
            || matches!(self.contents.get(path), Some(FileState::File { .. }))
    }

    /// Restores each file that was changed in a way that could make another program run something.
    pub fn revert(&mut self) -> Vec<RevertedWrite> {
        let paths: BTreeSet<_> =
            self.guarded.list().into_iter().chain(self.contents.keys().cloned()).collect();
        let (mut reverted, mut folders) = (Vec::new(), BTreeSet::new());
        for path in &paths {
            // Skip a path whose parent is not a real folder. A command could otherwise create a
            // link that redirects the restoring write to any file.
            let parent = path.parent().unwrap_or(path);
            if paths.contains(parent) && !folders.contains(parent) {
                continue;
            }
            let (old, new) = (self.contents.get(path), FileState::of(path));
            let is_kept = old == new.as_ref() || self.is_harmless(path, old, new.as_ref());
            if !is_kept {
                let copy = new.as_ref().and_then(|it| self.keep_copy(path, it).ok().flatten());
                let result = restore(path, old, new.as_ref());
                tracing::debug!(?path, ?copy, ?result, "reverted a write to a guarded file");
                reverted.push(RevertedWrite { path: path.clone(), copy });
            }
            if if is_kept { new.as_ref() } else { old } == Some(&FileState::Folder) {
                folders.insert(path.as_path());
            }
        }
        reverted
    }

    /// Whether the change from `old` to `new` can stay.
    fn is_harmless(&self, path: &Path, old: Option<&FileState>, new: Option<&FileState>) -> bool {
        let in_git = self.guarded.git_folders().any(|it| path.starts_with(it))
            || !path.starts_with(&self.guarded.root);
        match new {
            // A deletion cannot run anything. But git's own files are restored anyway, since
            // `proofmark undo` could not bring them back.
            None => !in_git || old == Some(&FileState::Folder) && !path.ends_with("hooks"),
            Some(_) if path.ends_with(".git") => {
                git_folder(path).is_some_and(|it| self.guarded.is_writable_by_commands(&it))
            }
            Some(FileState::Folder) => old.is_none(),
            Some(FileState::File { bytes, .. }) if in_git && path.ends_with("commondir") => {
                bytes.trim_ascii() == b"../.."
                    && path.ancestors().nth(2).is_some_and(|it| it.ends_with("worktrees"))
            }
            Some(FileState::File { bytes, .. }) if is_git_config(path) => {
                git_config::unsafe_changes(path, old.and_then(FileState::bytes), bytes)
                    .is_some_and(|it| it.is_empty())
            }
            Some(new) => {
                self.earlier.iter().any(|(at, it)| at == path && it == new)
                    || !in_git
                        && new.bytes().is_some()
                        && history::is_from_git(
                            &self.guarded.root,
                            self.commits.as_deref().unwrap_or_default(),
                            path,
                        )
            }
        }
    }

    fn keep_copy(&self, path: &Path, content: &FileState) -> io::Result<Option<PathBuf>> {
        let Some(bytes) = content.bytes() else { return Ok(None) };
        fs::create_dir_all(&self.copies)?;
        let suffix = format!("-{}", path.file_name().unwrap_or_default().display());
        let (mut file, copy) = tempfile::Builder::new()
            .prefix("")
            .suffix(&suffix)
            .tempfile_in(&self.copies)?
            .keep()?;
        file.write_all(bytes).map(|()| Some(copy))
    }
}

fn is_git_config(path: &Path) -> bool {
    (path.ends_with("config") || path.ends_with("config.worktree"))
        && path.with_file_name("HEAD").exists()
}

/// Replaces `new` at `path` with `old`. A new repository's config only loses its unsafe settings.
fn restore(path: &Path, old: Option<&FileState>, new: Option<&FileState>) -> io::Result<()> {
    // A command may have made the folder read-only.
    let folder = path.with_file_name("");
    fs::set_permissions(
        &folder,
        Permissions::from_mode(fs::metadata(&folder)?.permissions().mode() | 0o700),
    )?;
    if let Some(bytes) =
        new.and_then(FileState::bytes).filter(|_| old.is_none() && is_git_config(path))
        && git_config::remove_unsafe(path, bytes)
    {
        return Ok(());
    }
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    match old {
        None | Some(FileState::Other { .. }) => Ok(()),
        Some(FileState::Folder) => fs::create_dir(path),
        Some(FileState::Link(target)) => symlink(target, path),
        Some(FileState::File { bytes, mode }) => {
            let mut file = File::create_new(path)?;
            file.set_permissions(Permissions::from_mode(*mode)).and_then(|()| file.write_all(bytes))
        }
    }
}

impl FileState {
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        let other = Self::Other { length: found.len() };
        Some(if found.is_dir() {
            Self::Folder
        } else if found.is_symlink() {
            Self::Link(fs::read_link(path).ok()?.into())
        } else if found.is_file() && found.len() <= MAX_FILE_BYTES {
            let (mut bytes, mode) = (Vec::new(), found.permissions().mode());
            File::open(path)
                .and_then(|mut it| it.read_to_end(&mut bytes))
                .map_or(other, |_| Self::File { bytes, mode })
        } else {
            other
        })
    }

    fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }
}
