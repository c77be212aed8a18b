//! Finds the user's repository, and the folders that Proofmark keeps for it.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::error::PathContext;
use crate::git::{self, Git, quoted};
use crate::{Error, ObjectStore, Result, Sha256, TreeId, filesystem, nested};

/// The lock file on which every process holds a shared lock while it has the repository open. Its
/// modification time is the time of the repository's last use.
pub(crate) const IN_USE: &str = "in-use.lock";

/// Where Proofmark keeps its own files.
#[derive(Clone, Debug)]
pub struct StorageFolders {
    /// The folder for data that must be kept. No command may write to it.
    pub state: PathBuf,
    /// Pooled checkouts, which can be deleted at any time between runs.
    pub cache: PathBuf,
}

/// The user's repository.
#[derive(Debug)]
pub struct Repository {
    root: PathBuf,
    subfolder: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) common_dir: PathBuf,
    pub(crate) object_format: String,
    state: PathBuf,
    pub(crate) cache: PathBuf,
    store: ObjectStore,
    /// Proofmark's own folders inside the working tree, whose untracked files stay out of
    /// snapshots.
    pub(crate) excluded: Vec<PathBuf>,
    /// The folder that [`Self::pin_config`] made.
    pub(crate) pinned_config: OnceLock<TempDir>,
    /// Keeps the store from being pruned while a snapshot may be known only to this process.
    _in_use: File,
}

impl Repository {
    /// Opens the repository that `folder` is in.
    pub fn open(folder: &Path, ours: &StorageFolders) -> Result<Self> {
        let queries = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let asked = Git::at(folder).args(["rev-parse"]).args(queries);
        let answer = asked.bytes().map_err(|error| match &error {
            Error::Git { message, .. }
                if message.contains("not a git repository") || message.contains("work tree") =>
            {
                Error::NotARepository(folder.to_owned())
            }
            _ => error,
        })?;
        let [root, git_dir, common_dir, format] = answer.lines().collect::<Vec<_>>()[..] else {
            let problem = "git's answer about where the repository is cannot be read";
            return Err(Error::usage(
                problem,
                "Use git 2.25 or later, and no line break in paths.",
            ));
        };
        let real = |text| folder.join(git::path(text)).canonicalize().at(folder);
        let (root, git_dir, common_dir) = (git::path(root), real(git_dir)?, real(common_dir)?);
        let object_format = format.to_str_lossy().into_owned();
        let identity = [root.as_os_str().as_bytes(), common_dir.as_os_str().as_bytes(), format];
        let name = Sha256::of(identity.join(&0));
        let own = |home: &Path| {
            let own = home.join("repositories").join(&name.as_str()[..16]);
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&own)
                .and_then(|()| own.canonicalize())
                .at(own)
        };
        let (state, cache) = (own(&ours.state)?, own(&ours.cache)?);
        let lock = state.join(IN_USE);
        let _in_use = File::create(&lock).and_then(|it| it.lock_shared().map(|()| it)).at(lock)?;
        let store =
            ObjectStore::open(state.join("store"), &common_dir.join("objects"), &object_format)?;
        let here = folder.canonicalize().at(folder)?;
        let subfolder = here.strip_prefix(&root).unwrap_or(Path::new("")).to_owned();
        let excluded = Vec::new();
        let mut this = Self {
            root,
            subfolder,
            git_dir,
            common_dir,
            object_format,
            state,
            cache,
            store,
            excluded,
            pinned_config: OnceLock::new(),
            _in_use,
        };
        // A CI job or a dotfiles repository may have the home folder inside the working tree.
        this.exclude_from_snapshots(&ours.state);
        this.exclude_from_snapshots(&ours.cache);
        Ok(this)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that the repository was opened from, relative to the root.
    pub fn subfolder(&self) -> &Path {
        &self.subfolder
    }

    pub fn store(&self) -> &ObjectStore {
        &self.store
    }

    /// Proofmark's state folder for this repository. No command can write to it.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// Keeps an existing folder's untracked files, such as a receipt's, out of every snapshot.
    pub fn exclude_from_snapshots(&mut self, folder: &Path) {
        if let Ok(folder) = folder.canonicalize()
            && let Ok(inside) = folder.strip_prefix(&self.root)
            && inside != Path::new("")
        {
            self.excluded.push(inside.to_owned());
        }
    }

    /// Saves a change that is about to be removed from the working tree as a patch under
    /// `rescued/`, and returns the patch's path.
    pub(crate) fn rescue(&self, from: &TreeId, to: &TreeId) -> Result<PathBuf> {
        let path = self.state.join(format!("rescued/{}-{}.patch", from.short(), to.short()));
        filesystem::write(&path, self.store.patch(from, to)?).map(|()| path)
    }

    /// A new path under `rescued/`, for a folder of files that are about to be removed from the
    /// working tree.
    pub(crate) fn rescue_folder(&self) -> PathBuf {
        self.state.join("rescued").join(filesystem::timestamp_name())
    }

    /// Git in the user's repository. It starts no file monitor, since an agent's command may have
    /// named one in the config.
    pub(crate) fn git(&self) -> Git {
        Git::at(&self.root).uninterrupted().config(&["core.fsmonitor=false"])
    }

    /// Like [`Self::git`], for the queries that are made while an agent's commands may be running.
    pub(crate) fn pinned_git(&self) -> Git {
        self.with_pinned_config(self.git())
    }

    /// Holds one of this repository's locks until the file is dropped.
    pub(crate) fn lock(&self, name: &str, take: impl Fn(&File) -> io::Result<()>) -> Result<File> {
        let path = self.state.join(name);
        File::create(&path).and_then(|file| take(&file).map(|()| file)).at(path)
    }

    /// A value of the user's git config, with a leading `~` expanded.
    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        self.git().args(["config", "--type=path", "--get", name]).optional_line()
    }

    /// Whether a boolean setting in the user's git config is true.
    pub(crate) fn is_on(&self, setting: &str) -> Result<bool> {
        match self.git().args(["config", "--type=bool", "--get", setting]).optional_line() {
            Ok(value) => Ok(value.as_deref() == Some("true")),
            // Git also fails on a value that is not a boolean, such as `input`. That counts as
            // false.
            Err(error) => self.setting(setting)?.map(|_| false).ok_or(error),
        }
    }

    /// Settings, as `key=value`, that make the user's git filters run in the user's own folder.
    ///
    /// Git runs a filter outside the sandbox, in the working tree that it reads. In a workspace, a
    /// filter such as `./scripts/clean` or `python -m tool` would be code that an agent wrote.
    pub(crate) fn filter_overrides(&self) -> Result<Vec<String>> {
        let query = ["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"];
        let listed = self.pinned_git().args(query).found()?;
        let root = quoted(&self.root).replace('%', "%%");
        let overrides = git::records(&listed).filter_map(|record| {
            let (key, command) = record.to_str().ok()?.split_once('\n')?;
            (!command.is_empty()).then(|| format!("{key}=cd {root} && {command}"))
        });
        Ok(overrides.collect())
    }

    /// The git folder with the config, hooks and objects, which linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// This repository's other working trees.
    pub fn linked_roots(&self) -> Result<Vec<PathBuf>> {
        if !self.common_dir.join("worktrees").exists() {
            return Ok(Vec::new());
        }
        let listed = self.git().args(["worktree", "list", "--porcelain"]).bytes()?;
        let roots = listed.lines().filter_map(|line| line.strip_prefix(b"worktree "));
        Ok(roots.map(git::path).filter(|root| *root != self.root).collect())
    }

    pub(crate) fn checked_out_submodules(&self) -> Result<Vec<PathBuf>> {
        if !self.root.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        nested::checked_out_submodules(self.pinned_git(), &self.root)
    }

    /// The submodules that are checked out. Refuses one with changes, which no patch could carry.
    pub(crate) fn submodules(&self) -> Result<Vec<PathBuf>> {
        let paths = self.checked_out_submodules()?;
        for path in &paths {
            if !self.uncommitted_in_nested(path)?.is_empty() {
                return Err(Error::usage(
                    format!("the submodule {} has changes, which are unsupported", path.display()),
                    "Run Proofmark inside the submodule, or commit or stash its changes.",
                ));
            }
        }
        Ok(paths)
    }
}
