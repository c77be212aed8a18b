use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What a workspace looks like from inside its sandbox.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The workspace's path as commands see it. It is writable.
    pub root: PathBuf,
    /// Where commands start and relative paths lead from.
    pub cwd: PathBuf,
    /// Where the workspace's files really are. Only bubblewrap can show them at another path.
    pub files: PathBuf,
    /// An empty folder for the scratch folder, temporary files and layers.
    pub private: PathBuf,
    /// A folder that outlasts the sandbox, for package caches that cannot be put under a layer.
    pub caches: PathBuf,
    /// Whether to use that folder even where there are layers, so that downloads are kept.
    pub keeps_downloads: bool,
    /// A folder above `root` that commands may read, although it lies in a hidden one.
    pub surroundings: Option<PathBuf>,
    /// Applied in order, after the workspace itself.
    pub mounts: Vec<Mount>,
    pub occupant: Occupant,
    /// Whether the workspace is the user's own folder, where other programs will find what
    /// commands leave.
    pub is_users_own: bool,
    pub home: Home,
    pub env: Vec<(OsString, OsString)>,
}

impl Layout {
    /// A folder shown as it is.
    pub fn new(root: PathBuf, private: PathBuf) -> Self {
        Self {
            cwd: root.clone(),
            files: root.clone(),
            caches: private.join("caches"),
            root,
            private,
            keeps_downloads: false,
            surroundings: None,
            mounts: Vec::new(),
            occupant: Occupant::Check,
            is_users_own: false,
            home: Home::Own,
            env: Vec::new(),
        }
    }

    /// Whether `path` is below the workspace. The workspace itself is never hidden.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        path != self.root && path.starts_with(&self.root)
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.private.join("scratch")
    }

    pub(crate) fn temp(&self) -> PathBuf {
        self.private.join("tmp")
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Mount {
    ReadOnly {
        source: PathBuf,
        target: PathBuf,
    },
    Writable {
        source: PathBuf,
        target: PathBuf,
    },
    /// Writable, but the writes are thrown away. Needs [`crate::Host::has_layers`].
    Layer {
        source: PathBuf,
        target: PathBuf,
    },
}

/// Whose commands a sandbox runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    /// They see no secret.
    Agent,
    /// They get the variables, `.env` files and registry logins that a project's tests need.
    Check,
}

/// What commands have for a home folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The user's own, which a confined command cannot write to.
    Own,
    /// The user's own, under a layer that is thrown away. Where that fails, it is [`Self::Mirror`].
    Layer,
    /// A temporary folder with the same content.
    Mirror,
}
