//! Snapshots a folder into a git tree, and checks a tree out into a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::filesystem::{self, CopyOptions};
use crate::git::{self, Git};
use crate::{ChangedPath, Repository, Result, TreeId};

/// Overrides of the settings that would let git skip a file, run a program or write beside the
/// user's index.
const CONFIG_OVERRIDES: &[&str] = &[
    "core.checkStat=default",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "index.sparse=false",
    "submodule.recurse=false",
];

/// Options of `git update-index` that stage a file. With `--remove`, it is no error if the file was
/// deleted after it was listed.
const ADD: &[&str] = &["--add", "--remove", "--replace"];

/// A folder of files with a private index. Git applies the user's filters and ignore rules to it.
pub(crate) struct WorkTree<'a> {
    pub repository: &'a Repository,
    pub folder: PathBuf,
    pub index: PathBuf,
    /// Extra git settings, as `key=value`.
    pub config: Vec<String>,
}

impl<'a> WorkTree<'a> {
    /// The user's working tree, with a copy of their index made at `index`.
    pub fn of_user(repository: &'a Repository, index: PathBuf) -> Result<Self> {
        CopyOptions::EXACT.copy(&repository.git_dir.join("index"), &index)?;
        let this =
            Self { repository, folder: repository.root().to_owned(), index, config: Vec::new() };
        this.unlock()?;
        this.reveal_hidden_edits()?;
        Ok(this)
    }

    pub fn git(&self) -> Git {
        self.repository
            .with_pinned_config(Git::at(&self.folder))
            .uninterrupted()
            .env("GIT_DIR", &self.repository.git_dir)
            .env("GIT_WORK_TREE", &self.folder)
            .env("GIT_INDEX_FILE", &self.index)
            .env("GIT_OBJECT_DIRECTORY", self.repository.store().objects())
            .config(CONFIG_OVERRIDES)
            .config(&self.config)
    }

    /// Removes the index lock that a killed git process may have left.
    pub fn unlock(&self) -> Result<()> {
        filesystem::remove(&self.index.with_extension("lock"))
    }

    /// Clears the assume-unchanged and skip-worktree flags, which hide edits from git. Files that a
    /// sparse checkout leaves out keep their flag.
    fn reveal_hidden_edits(&self) -> Result<()> {
        let listed = self.git().args(["ls-files", "-z", "-v"]).bytes()?;
        let flagged: Vec<_> = git::records(&listed)
            .filter(|record| matches!(record[0], b'h' | b's' | b'S'))
            .map(|record| (record[0], git::path(&record[2..])))
            .filter(|(flag, path)| {
                *flag == b'h' || self.folder.join(path).symlink_metadata().is_ok()
            })
            .map(|(_, path)| path)
            .collect();
        if flagged.is_empty() {
            return Ok(());
        }
        ["--no-assume-unchanged", "--no-skip-worktree"].iter().try_for_each(|flag| {
            self.git().args(["update-index", flag, "-z", "--stdin"]).input_paths(&flagged).run()
        })
    }

    /// Writes the folder as a tree. Nested repositories are left out, and so are untracked files
    /// under `except`, even if the ignore rules no longer cover them.
    pub fn snapshot(&self, except: &[PathBuf]) -> Result<TreeId> {
        let except = except.iter().chain(&self.repository.excluded).map(PathBuf::as_path).collect();
        // Retry, because git fails on a file that shrinks or disappears while it is read, as when
        // an editor saves.
        let again = |_| self.unlock().and_then(|()| self.add_all(&except));
        self.add_all(&except).or_else(again).or_else(again).or_else(again)?;
        let tree = self.git().args(["write-tree"]).tree()?;
        tracing::debug!(folder = ?self.folder, %tree, "took a snapshot");
        Ok(tree)
    }

    fn add_all(&self, except: &HashSet<&Path>) -> Result<()> {
        self.update_tracked()?;
        let listed = self.untracked()?;
        let files: Vec<_> = git::records(&listed)
            .filter(|record| !record.ends_with_str("/"))
            .map(git::path)
            .filter(|path| !path.ancestors().any(|part| except.contains(part)))
            .collect();
        self.update_index(ADD, files)
    }

    /// Does what `git add --update` does. That command is not safe here: it runs `git status` in each
    /// submodule, and so any filter that an agent has written into the submodule's config.
    fn update_tracked(&self) -> Result<()> {
        let diff = self.git().args(["diff-files", "--raw", "-z", "--ignore-submodules=dirty"]);
        let (present, deleted): (Vec<_>, Vec<_>) =
            ChangedPath::list(diff)?.into_iter().partition(|it| it.new.is_some());
        // A plain `--remove` refuses a path whose folder has been replaced by a link.
        self.update_index(&["--force-remove"], deleted.into_iter().map(|it| it.path).collect())?;
        self.update_index(ADD, present.into_iter().map(|it| it.path).collect())
    }

    fn update_index(&self, options: &[&str], paths: Vec<PathBuf>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let update = self.git().args(["update-index"]).args(options);
        update.args(["-z", "--stdin"]).input_paths(paths).run()
    }

    /// Untracked folders that are repositories of their own.
    pub fn nested_repositories(&self) -> Result<Vec<PathBuf>> {
        let listed = self.untracked()?;
        Ok(git::records(&listed).filter_map(|it| it.strip_suffix(b"/")).map(git::path).collect())
    }

    /// Lists the untracked files and nested repositories. A repository's path ends in a slash.
    fn untracked(&self) -> Result<Vec<u8>> {
        self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()
    }

    /// The command that checks `tree` out, overwriting any changes to the files in the index.
    pub fn reset(&self, tree: &TreeId) -> Git {
        self.git().args(["read-tree", "--reset", "-u", tree.as_str()])
    }
}
