//! The guarded files as the user left them, and the way back there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::places::{Places, git_folder};
use super::{Reverted, git_config, history};

const LARGEST_FILE: u64 = 4 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Content {
    Folder,
    Link(OsString),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    /// A pipe, or a file that is too large to keep. It is only told from what it was.
    Other {
        length: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub places: Places,
    /// Where copies of what is taken back are kept.
    copies: PathBuf,
    /// Without what is missing.
    contents: BTreeMap<PathBuf, Content>,
    /// What a file has held before with the user's consent. `git stash pop` may bring it back.
    earlier: Vec<(PathBuf, Content)>,
    /// The commits that refs named at first. `git switch` may bring in what their history holds.
    commits: Option<Vec<String>>,
}

impl Baseline {
    pub fn new(places: Places, copies: PathBuf) -> Self {
        let (contents, earlier) = Default::default();
        Self { places, copies, contents, earlier, commits: None }
    }

    /// Takes the files as they are now for the user's. Says whether any differs.
    pub fn adopt(&mut self) -> bool {
        let mut now = self.read_all();
        let has_changed = now != self.contents || self.commits.is_none();
        if has_changed {
            self.places.read_git_config();
            self.commits.get_or_insert_with(|| history::tips(&self.places.root));
            now = self.read_all();
            let before = std::mem::replace(&mut self.contents, now);
            self.earlier.extend(
                before.into_iter().filter(|(path, it)| self.contents.get(path) != Some(it)),
            );
        }
        has_changed
    }

    /// What lies behind one of the user's links is read where it really is.
    fn read_all(&self) -> BTreeMap<PathBuf, Content> {
        let mut all = BTreeMap::new();
        let (mut paths, mut seen) = (self.places.list(), BTreeSet::new());
        while let Some(path) = paths.pop_first() {
            let parent = path.parent().unwrap_or(&path);
            let content = match all.get(parent) {
                None if seen.contains(parent) => None,
                None | Some(Content::Folder) => Content::of(&path),
                Some(_) => None,
            };
            let is_link = |it: Option<&Content>| matches!(it, Some(Content::Link(_)));
            if is_link(content.as_ref()) || is_link(all.get(parent)) {
                let real = path.canonicalize().unwrap_or_default();
                let is_new = |it: &&Path| self.places.is_reachable(it) && !seen.contains(*it);
                paths.extend(real.ancestors().filter(is_new).map(PathBuf::from));
            }
            // The watchdog gets these as JSON.
            all.extend(content.filter(|_| path.to_str().is_some()).map(|it| (path.clone(), it)));
            seen.insert(path);
        }
        all
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.places.would_list(path)
            || matches!(self.contents.get(path), Some(Content::File { .. }))
    }

    /// Puts back each file that was changed in a way that could run something.
    pub fn revert(&mut self) -> Vec<Reverted> {
        let paths: BTreeSet<_> =
            self.places.list().into_iter().chain(self.contents.keys().cloned()).collect();
        let (mut reverted, mut folders) = (Vec::new(), BTreeSet::new());
        for path in &paths {
            // Only through real folders, or a planted link could aim our writes at any file.
            let parent = path.parent().unwrap_or(path);
            if paths.contains(parent) && !folders.contains(parent) {
                continue;
            }
            let (old, new) = (self.contents.get(path), Content::of(path));
            let is_kept = old == new.as_ref() || self.is_harmless(path, old, new.as_ref());
            if !is_kept {
                let copy = new.as_ref().and_then(|it| self.keep_copy(path, it).ok().flatten());
                let result = put_back(path, old, new.as_ref());
                tracing::debug!(?path, ?copy, ?result, "reverted a write to a guarded file");
                reverted.push(Reverted { path: path.clone(), copy });
            }
            if if is_kept { new.as_ref() } else { old } == Some(&Content::Folder) {
                folders.insert(path.as_path());
            }
        }
        reverted
    }

    fn is_harmless(&self, path: &Path, old: Option<&Content>, new: Option<&Content>) -> bool {
        let in_git = self.places.git_folders().any(|it| path.starts_with(it))
            || !path.starts_with(&self.places.root);
        match new {
            // A deletion plants nothing, but no undo would bring back one of git's own files.
            None => !in_git || old == Some(&Content::Folder) && !path.ends_with("hooks"),
            Some(_) if path.ends_with(".git") => {
                git_folder(path).is_some_and(|it| self.places.is_reachable(&it))
            }
            Some(Content::Folder) => old.is_none(),
            Some(Content::File { bytes, .. }) if in_git && path.ends_with("commondir") => {
                bytes.trim_ascii() == b"../.."
                    && path.ancestors().nth(2).is_some_and(|it| it.ends_with("worktrees"))
            }
            Some(Content::File { bytes, .. }) if is_git_config(path) => {
                git_config::unsafe_changes(path, old.and_then(Content::bytes), bytes)
                    .is_some_and(|it| it.is_empty())
            }
            Some(new) => {
                self.earlier.iter().any(|(at, it)| at == path && it == new)
                    || !in_git
                        && new.bytes().is_some()
                        && history::explains(
                            &self.places.root,
                            self.commits.as_deref().unwrap_or_default(),
                            path,
                        )
            }
        }
    }

    fn keep_copy(&self, path: &Path, content: &Content) -> io::Result<Option<PathBuf>> {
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

fn put_back(path: &Path, old: Option<&Content>, new: Option<&Content>) -> io::Result<()> {
    // A command may have made the folder read-only.
    let folder = path.with_file_name("");
    fs::set_permissions(
        &folder,
        Permissions::from_mode(fs::metadata(&folder)?.permissions().mode() | 0o700),
    )?;
    if let Some(bytes) =
        new.and_then(Content::bytes).filter(|_| old.is_none() && is_git_config(path))
        && git_config::remove_unsafe(path, bytes)
    {
        return Ok(());
    }
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    match old {
        None | Some(Content::Other { .. }) => Ok(()),
        Some(Content::Folder) => fs::create_dir(path),
        Some(Content::Link(target)) => symlink(target, path),
        Some(Content::File { bytes, mode }) => {
            let mut file = File::create_new(path)?;
            file.set_permissions(Permissions::from_mode(*mode)).and_then(|()| file.write_all(bytes))
        }
    }
}

impl Content {
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        let other = Self::Other { length: found.len() };
        Some(if found.is_dir() {
            Self::Folder
        } else if found.is_symlink() {
            Self::Link(fs::read_link(path).ok()?.into())
        } else if found.is_file() && found.len() <= LARGEST_FILE {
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
