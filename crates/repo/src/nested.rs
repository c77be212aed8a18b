//! Lists the uncommitted files of a submodule or a nested repository without trusting its config.
//!
//! An agent can write that config, and `git status` would run the programs that it names, such as a
//! clean filter, outside the sandbox. So `git status` gets a temporary git folder that borrows the
//! repository's objects and has copies of only those files and settings that cannot run anything.
//!
//! The exception is a submodule whose config is inside the user's own git folder, before any agent
//! has worked there. It is as trustworthy as the user's config, and its files may need its filters.

use std::fs;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::git::{self, Git};
use crate::store::write_git_folder;
use crate::{Error, Repository, Result};

/// The settings that decide whether a file counts as changed, and that name no program.
const HARMLESS_SETTINGS: &str = r"^core\.(autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|sparsecheckout|symlinks)$";

impl Repository {
    /// The staged, unstaged and untracked files of the repository at `folder` and of its submodules.
    /// `folder` and the results are relative to this repository's root.
    pub(crate) fn uncommitted_in_nested(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let work_tree = self.root().join(folder);
        let copy = tempfile::tempdir_in(self.state()).at(self.state())?;
        let original = GitFolders::of(&work_tree)?;
        let is_trusted = self.pinned_config.get().is_none()
            && original.common_dir.canonicalize().is_ok_and(|it| it.starts_with(&self.common_dir));
        let (git_folder, settings) = match is_trusted {
            true => (&*original.git_dir, Vec::new()),
            false => (copy.path(), copy_git_folder(&work_tree, &original, copy.path())?),
        };
        let filters = self.filter_overrides()?;
        let git = || {
            Git::at(&work_tree)
                .env("GIT_DIR", git_folder)
                .env("GIT_WORK_TREE", &work_tree)
                .config(&["core.fsmonitor=false", "core.hooksPath=/dev/null"])
                .config(&settings)
                .config(&filters)
        };
        // Git would look inside each submodule by running itself there, under that one's config.
        let status = ["status", "--porcelain", "-z", "-uall", "--no-renames"];
        let status = git().args(status).args(["--ignore-submodules=dirty"]).bytes()?;
        let changed = git::records(&status).filter_map(|record| Some(git::path(record.get(3..)?)));
        let mut files: Vec<_> =
            changed.filter(|path| stays_inside(path)).map(|path| folder.join(path)).collect();
        for submodule in checked_out_submodules(git(), &work_tree)? {
            files.extend(self.uncommitted_in_nested(&folder.join(submodule))?);
        }
        Ok(files)
    }
}

/// The submodules in `git`'s index that have a `.git` under `work_tree`.
pub(crate) fn checked_out_submodules(git: Git, work_tree: &Path) -> Result<Vec<PathBuf>> {
    let listed = git.args(["ls-files", "-z", "--stage"]).bytes()?;
    let links = git::records(&listed).filter(|record| record.starts_with(b"160000"));
    let paths = links.filter_map(|link| Some(git::path(link.split_once_str("\t")?.1)));
    let is_checked_out = |path: &PathBuf| {
        let dot_git = path.join(".git");
        work_tree.join(&dot_git).exists() && !filesystem::is_obstructed(work_tree, &dot_git)
    };
    Ok(paths.filter(|path| stays_inside(path)).filter(is_checked_out).collect())
}

/// Whether a path from an index names something below its working tree. A forged path may not.
fn stays_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|it| matches!(it, Component::Normal(_)))
}

/// Where a repository keeps its own files, and the format of its objects.
struct GitFolders {
    git_dir: PathBuf,
    common_dir: PathBuf,
    object_format: String,
}

impl GitFolders {
    fn of(work_tree: &Path) -> Result<Self> {
        let query = ["rev-parse", "--git-dir", "--git-common-dir", "--show-object-format"];
        let answer = git_in(work_tree).args(query).bytes()?;
        let [git_dir, common_dir, format] = answer.lines().collect::<Vec<_>>()[..] else {
            let message = "its output is malformed".into();
            return Err(Error::Git { command: "rev-parse".into(), message });
        };
        let [git_dir, common_dir] = [git_dir, common_dir].map(|it| work_tree.join(git::path(it)));
        Ok(Self { git_dir, common_dir, object_format: format.to_str_lossy().into() })
    }
}

/// Git under the repository's own config, for commands that start no other program.
fn git_in(work_tree: &Path) -> Git {
    Git::at(work_tree).env("GIT_DIR", work_tree.join(".git")).without_network()
}

/// Fills `copy` with the HEAD, index and ignore rules of the repository at `work_tree`, and returns
/// its harmless settings as `key=value`.
fn copy_git_folder(work_tree: &Path, original: &GitFolders, copy: &Path) -> Result<Vec<String>> {
    let git = || git_in(work_tree);
    let GitFolders { git_dir, common_dir, object_format } = original;
    write_git_folder(copy, object_format, "bare = false", &[&common_dir.join("objects")])?;
    if let Some(head) = git().args(["rev-parse", "--quiet", "--verify", "HEAD"]).optional_line()? {
        filesystem::write(&copy.join("HEAD"), format!("{head}\n"))?;
    }
    for name in fs::read_dir(git_dir).at(git_dir)?.flatten().map(|entry| entry.file_name()) {
        // A split index keeps most of its entries in a second file.
        if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
            CopyOptions::EXACT.copy(&git_dir.join(&name), &copy.join(&name))?;
        }
    }
    for name in ["info/exclude", "info/attributes"] {
        let file = common_dir.join(name);
        CopyOptions::EXACT.copy(&file.canonicalize().unwrap_or(file), &copy.join(name))?;
    }
    let listed = git().args(["config", "-z", "--get-regexp", HARMLESS_SETTINGS]).found()?;
    Ok(git::records(&listed).map(|record| record.to_str_lossy().replacen('\n', "=", 1)).collect())
}
