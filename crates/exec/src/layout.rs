//! Describes the folders, mounts and variables of one sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What a workspace looks like from inside its sandbox.
#[derive(Clone, Debug)]
pub struct SandboxLayout {
    /// The workspace's path as commands see it. It is writable.
    pub root: PathBuf,
    /// The working directory of commands, and the base of relative paths.
    pub cwd: PathBuf,
    /// Where the workspace's files really are. Only bubblewrap can show them at another path.
    pub files: PathBuf,
    /// An empty folder that will hold the scratch folder, temporary files and the writes to
    /// overlays.
    pub private: PathBuf,
    /// A folder that outlasts the sandbox, for package caches that cannot be put under an overlay.
    pub caches: PathBuf,
    /// Whether to use `caches` even where overlays work, so that downloads survive the sandbox.
    pub keeps_downloads: bool,
    /// A folder above `root` that commands may read even though it is inside a hidden folder.
    pub readable_parent: Option<PathBuf>,
    /// Extra mounts, applied in order after the workspace itself.
    pub mounts: Vec<Mount>,
    pub purpose: SandboxPurpose,
    /// Whether the workspace is the user's own folder. If so, programs outside the sandbox will
    /// later read the files that commands write, so the guard is turned on.
    pub is_user_folder: bool,
    pub home: HomeMode,
    /// Whether commands get a loopback of their own and no other network, whatever the settings
    /// allow. Only bubblewrap can do that.
    pub is_offline: bool,
    /// Extra environment variables for commands.
    pub env: Vec<(OsString, OsString)>,
}

impl SandboxLayout {
    /// A layout for a check that sees `root` at its real path, with no extra mounts.
    pub fn new(root: PathBuf, private: PathBuf) -> Self {
        Self {
            cwd: root.clone(),
            files: root.clone(),
            caches: private.join("caches"),
            root,
            private,
            keeps_downloads: false,
            readable_parent: None,
            mounts: Vec::new(),
            purpose: SandboxPurpose::Check,
            is_user_folder: false,
            home: HomeMode::Own,
            is_offline: false,
            env: Vec::new(),
        }
    }

    /// Whether `path` is strictly inside the workspace. The root does not count, since it is never
    /// hidden.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        path != self.root && path.starts_with(&self.root)
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.private.join("scratch")
    }

    pub(crate) fn temp(&self) -> PathBuf {
        self.private.join("tmp")
    }
}

/// Shows the real path `source` at `target` inside the sandbox. Landlock cannot mount, so it only
/// grants access to `source`.
#[derive(Clone, Debug)]
pub enum Mount {
    ReadOnly {
        source: PathBuf,
        target: PathBuf,
    },
    Writable {
        source: PathBuf,
        target: PathBuf,
    },
    /// Writable, but no write reaches the `sources`. Needs [`crate::SandboxHost::has_overlays`].
    Overlay {
        /// The folders to merge. A file of an earlier one hides that of a later one.
        sources: Vec<PathBuf>,
        target: PathBuf,
        /// A folder whose `upper` subfolder keeps the writes. With `None` they are discarded.
        store: Option<PathBuf>,
    },
}

/// Whose commands a sandbox runs, which decides whether they can see secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxPurpose {
    /// An agent's commands, which see no secrets.
    Agent,
    /// A check's commands, which get the environment variables, `.env` files and registry logins
    /// that a project's tests need.
    Check,
}

/// Which home folder commands get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HomeMode {
    /// The user's home folder, which a confined command cannot write to.
    Own,
    /// The user's home folder under an overlay that discards writes. Falls back to
    /// [`Self::Mirror`].
    Overlay,
    /// A temporary folder with copies of, or links to, the entries of the user's home folder.
    Mirror,
}
