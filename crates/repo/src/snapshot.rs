//! Reads the user's working tree and index as trees, and changes neither.

use std::collections::HashSet;
use std::fs::{self, File};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use walkdir::WalkDir;

use crate::error::PathContext;
use crate::filesystem::CopyOptions;
use crate::work_tree::WorkTree;
use crate::{IgnoredPath, Repository, Result, TreeId};

/// The working tree at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The staged, unstaged and untracked files, without the ignored ones.
    pub tree: TreeId,
    pub ignored: Vec<IgnoredPath>,
    pub(crate) empty_folders: Vec<PathBuf>,
}

impl Repository {
    pub fn snapshot(&self) -> Result<Snapshot> {
        // Both halves walk the whole working tree, so they run in parallel.
        let (tree, untracked) = thread::scope(|scope| {
            let tree = scope.spawn(|| self.working_tree());
            let untracked = self.with_work_tree(IgnoredPath::list).and_then(|ignored| {
                self.empty_folders(&ignored).map(|empty_folders| (ignored, empty_folders))
            });
            (tree.join().unwrap_or_else(|panic| resume_unwind(panic)), untracked)
        });
        let (ignored, empty_folders) = untracked?;
        Ok(Snapshot { tree: tree?, ignored, empty_folders })
    }

    /// The tree of a snapshot, without the cost of listing ignored files and empty folders.
    pub fn working_tree(&self) -> Result<TreeId> {
        let _no_delivery = self.lock("tree.lock", File::lock_shared)?;
        self.with_work_tree(|work_tree| work_tree.snapshot(&[]))
    }

    /// The tree that a commit would have now. Pass `index` from a hook: under `git commit --all`
    /// and `git commit PATH`, git gives its hooks a temporary index.
    pub fn staged_tree(&self, index: Option<&Path>) -> Result<TreeId> {
        let folder = tempfile::tempdir_in(self.state()).at(self.state())?;
        let (usual, copy) = (self.git_dir.join("index"), folder.path().join("index"));
        CopyOptions::EXACT.copy(index.unwrap_or(&usual), &copy)?;
        let staged = WorkTree {
            repository: self,
            folder: self.root().into(),
            index: copy,
            config: Vec::new(),
        };
        staged.git().args(["write-tree"]).tree()
    }

    /// Runs `act` on the user's working tree, with a temporary copy of their index.
    pub(crate) fn with_work_tree<T>(&self, act: impl FnOnce(&WorkTree) -> Result<T>) -> Result<T> {
        let folder = tempfile::tempdir_in(self.state()).at(self.state())?;
        act(&WorkTree::of_user(self, folder.path().join("index"))?)
    }

    /// Lists the empty untracked folders. A git tree cannot hold them, but a test may need them.
    fn empty_folders(&self, ignored: &[IgnoredPath]) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--exclude-standard", "--directory"];
        let untracked = self.pinned_git().args(list).paths()?;
        let skipped = ignored.iter().map(|entry| &entry.path).chain(&self.excluded);
        let skipped: HashSet<_> = skipped.map(|path| self.root().join(path)).collect();
        let entries = untracked.iter().flat_map(|path| {
            let walk = WalkDir::new(self.root().join(path)).follow_root_links(false).into_iter();
            walk.filter_entry(|it| it.file_name() != ".git" && !skipped.contains(it.path()))
        });
        let empty = entries.flatten().filter(|entry| {
            entry.file_type().is_dir()
                && fs::read_dir(entry.path()).is_ok_and(|mut inside| inside.next().is_none())
        });
        Ok(empty.flat_map(|it| it.path().strip_prefix(self.root()).map(Into::into)).collect())
    }
}
