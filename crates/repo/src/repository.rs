//! Finds the user's repository, and the folders that Proofmark keeps for it.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::At;
use crate::git::{self, Git, quoted};
use crate::{Error, Result, Sha256, Store, TreeId, folders, nested};

/// The lock that every process holds, shared, while it has a repository open. Its time is that of
/// the repository's last use.
pub(crate) const IN_USE: &str = "in-use.lock";

/// Where Proofmark keeps its own files.
#[derive(Clone, Debug)]
pub struct Folders {
    /// What must last, and no command may write to.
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
    store: Store,
    pub(crate) left_out: Vec<PathBuf>,
    /// Keeps the store from being pruned while a snapshot may be known only to this process.
    _in_use: File,
}

impl Repository {
    /// Opens the repository that `folder` is in.
    pub fn open(folder: &Path, ours: &Folders) -> Result<Self> {
        let places = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let asked = Git::at(folder).args(["rev-parse"]).args(places);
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
        let real = |said| folder.join(git::path(said)).canonicalize().at(folder);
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
        let store = Store::open(state.join("store"), &common_dir.join("objects"), &object_format)?;
        let here = folder.canonicalize().at(folder)?;
        let subfolder = here.strip_prefix(&root).unwrap_or(Path::new("")).to_owned();
        let left_out = Vec::new();
        let mut this = Self {
            root,
            subfolder,
            git_dir,
            common_dir,
            object_format,
            state,
            cache,
            store,
            left_out,
            _in_use,
        };
        // A CI job or a dotfiles repository may have the home folder inside the working tree.
        this.leave_out(&ours.state);
        this.leave_out(&ours.cache);
        Ok(this)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder it was opened from, relative to the root.
    pub fn subfolder(&self) -> &Path {
        &self.subfolder
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A folder for what is known about this repository. No command can write to it.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// Keeps an existing folder's untracked files, such as a receipt's, out of every snapshot.
    pub fn leave_out(&mut self, folder: &Path) {
        if let Ok(folder) = folder.canonicalize()
            && let Ok(inside) = folder.strip_prefix(&self.root)
            && inside != Path::new("")
        {
            self.left_out.push(inside.to_owned());
        }
    }

    /// Keeps a change that is leaving the working tree, as a patch.
    pub(crate) fn rescue(&self, from: &TreeId, to: &TreeId) -> Result<PathBuf> {
        let path = self.state.join(format!("rescued/{}-{}.patch", from.short(), to.short()));
        folders::write(&path, self.store.patch(from, to)?).map(|()| path)
    }

    /// A new name for a folder of files that are leaving the working tree.
    pub(crate) fn rescue_folder(&self) -> PathBuf {
        self.state.join("rescued").join(folders::name_for_now())
    }

    pub(crate) fn git(&self) -> Git {
        Git::at(&self.root).uninterrupted()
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

    pub(crate) fn is_on(&self, setting: &str) -> Result<bool> {
        match self.git().args(["config", "--type=bool", "--get", setting]).optional_line() {
            Ok(value) => Ok(value.as_deref() == Some("true")),
            // Git also fails on a value that is no boolean, such as `input`, which is not on.
            Err(error) => self.setting(setting)?.map(|_| false).ok_or(error),
        }
    }

    /// Settings, as `key=value`, that make the user's git filters run in the user's own folder.
    ///
    /// Git runs a filter outside the sandbox, in the working tree that it reads. In a workspace, a
    /// filter such as `./scripts/clean` or `python -m tool` would be code that an agent wrote.
    pub(crate) fn filter_overrides(&self) -> Result<Vec<String>> {
        let query = ["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"];
        let listed = self.git().args(query).found()?;
        let root = quoted(&self.root).replace('%', "%%");
        let overrides = git::records(&listed).filter_map(|record| {
            let (key, command) = record.to_str().ok()?.split_once('\n')?;
            (!command.is_empty()).then(|| format!("{key}=cd {root} && {command}"))
        });
        Ok(overrides.collect())
    }

    /// The folder with its config, hooks and objects, which linked worktrees share.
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
        nested::checked_out_submodules(self.git(), &self.root)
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
