//! Moves files between a folder and a tree.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::folders::{self, Mirror};
use crate::git::{self, Git};
use crate::{Repository, Result, TreeId};

/// Settings that would let git skip a file, run a program or write beside the user's index.
const PINNED: &[&str] = &[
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

/// A folder of files and an index of our own, under the user's filters and ignore rules.
pub(crate) struct WorkTree<'a> {
    pub repository: &'a Repository,
    pub folder: PathBuf,
    pub index: PathBuf,
    pub config: &'static [&'static str],
}

impl<'a> WorkTree<'a> {
    /// The user's working tree, with a copy of their index made at `index`.
    pub fn of_user(repository: &'a Repository, index: PathBuf) -> Result<Self> {
        folders::remove(&index.with_extension("lock"))?;
        Mirror::EXACT.copy(&repository.git_dir.join("index"), &index)?;
        let this = Self { repository, folder: repository.root().to_owned(), index, config: &[] };
        this.reveal_hidden_edits()?;
        Ok(this)
    }

    pub fn git(&self) -> Git {
        Git::at(&self.folder)
            .uninterrupted()
            .env("GIT_DIR", &self.repository.git_dir)
            .env("GIT_WORK_TREE", &self.folder)
            .env("GIT_INDEX_FILE", &self.index)
            .env("GIT_OBJECT_DIRECTORY", self.repository.store().objects())
            .config(PINNED)
            .config(self.config)
    }

    /// Clears the index flags that hide an edit from git. A sparse checkout's absent files stay.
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

    /// The folder's tree. Untracked files under `except` stay out, whatever the ignore rules say
    /// by now, and so do repositories nested in it.
    pub fn snapshot(&self, except: &[PathBuf]) -> Result<TreeId> {
        self.git().args(["add", "--update"]).run()?;
        let except: std::collections::HashSet<&Path> =
            except.iter().chain(&self.repository.left_out).map(PathBuf::as_path).collect();
        let listed =
            self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        let untracked: Vec<_> = git::records(&listed)
            .filter(|record| !record.ends_with_str("/"))
            .map(git::path)
            .filter(|path| !path.ancestors().any(|part| except.contains(part)))
            .collect();
        if !untracked.is_empty() {
            let add = ["update-index", "--add", "--replace", "-z", "--stdin"];
            self.git().args(add).input_paths(untracked).run()?;
        }
        self.git().args(["write-tree"]).tree()
    }

    /// Untracked folders that are repositories of their own.
    pub fn nested_repositories(&self) -> Result<Vec<PathBuf>> {
        let listed =
            self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        Ok(git::records(&listed).filter_map(|it| it.strip_suffix(b"/")).map(git::path).collect())
    }

    /// Makes the files that the index knows into those of `tree`, whatever they hold now.
    pub fn reset(&self, tree: &TreeId) -> Git {
        self.git().args(["read-tree", "--reset", "-u", tree.as_str()])
    }
}
