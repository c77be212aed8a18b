//! Keeps snapshots on the git config that the repository had before an agent began to work in it.
//!
//! An agent in the user's own folder can write `.git/config`. The sandbox's guard reverts that when
//! the command ends, but a snapshot that is taken while a background command runs would start any
//! filter named there, outside the sandbox. So git is pointed at a stand-in for the repository's
//! common folder, which has a copy of the config and links to everything else.

use std::fs;
use std::os::unix::fs::symlink;

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::error::PathContext;
use crate::git::{self, Git};
use crate::{Repository, Result, filesystem};

/// Starts the name of the stand-in, in the repository's state folder.
pub(crate) const FOLDER_PREFIX: &str = ".pinned-";

impl Repository {
    /// Call this before an agent can write to the git folder. Later calls do nothing.
    pub(crate) fn pin_config(&self) -> Result<()> {
        if self.pinned_config.get().is_none() {
            let _ = self.pinned_config.set(self.copy_config()?);
        }
        Ok(())
    }

    /// Makes `git` read the pinned config, if there is one.
    pub(crate) fn with_pinned_config(&self, git: Git) -> Git {
        self.pinned_config
            .get()
            .into_iter()
            .fold(git, |git, it| git.env("GIT_COMMON_DIR", it.path()))
    }

    fn copy_config(&self) -> Result<TempDir> {
        let folder = TempDir::with_prefix_in(FOLDER_PREFIX, self.state()).at(self.state())?;
        for entry in fs::read_dir(&self.common_dir).at(&self.common_dir)?.flatten() {
            if entry.file_name() != "config" {
                symlink(entry.path(), folder.path().join(entry.file_name())).at(folder.path())?;
            }
        }
        // Git LFS would otherwise create its store in the stand-in, which is deleted at exit.
        let lfs_store = self.common_dir.join("lfs");
        let mut config = setting(b"lfs.storage", Some(lfs_store.as_os_str().as_encoded_bytes()));
        // The listing has every scope in order of precedence, with included files already read.
        let listed = self.git().args(["config", "-z", "--list"]).bytes()?;
        for record in git::records(&listed) {
            let (key, value) =
                record.split_once_str("\n").map_or((record, None), |(k, v)| (k, Some(v)));
            let names_another_file =
                key.starts_with(b"include") || key == b"extensions.worktreeconfig";
            if !names_another_file {
                config.extend(setting(key, value));
            }
        }
        filesystem::write(&folder.path().join("config"), config)?;
        Ok(folder)
    }
}

/// One setting in the syntax of a config file. `key` is `SECTION.NAME` or `SECTION.SUBSECTION.NAME`.
fn setting(key: &[u8], value: Option<&[u8]>) -> Vec<u8> {
    let quoted = |text: &[u8]| {
        let escaped = text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
        [b"\"", &escaped[..], b"\""].concat()
    };
    let (header, name) = key.rsplit_once_str(".").unwrap_or((key, b""));
    let header = match header.split_once_str(".") {
        Some((section, subsection)) => [section, b" ", &quoted(subsection)].concat(),
        None => header.to_vec(),
    };
    let value = value.map(|value| [b" = ", &quoted(value)[..]].concat()).unwrap_or_default();
    [b"[", &header[..], b"]\n", name, &value, b"\n"].concat()
}
