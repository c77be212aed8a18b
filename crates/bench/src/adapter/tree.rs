//! Prepares the other harness's repository before an attempt, and stages or reverts the changes
//! afterwards.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_repo::{Repository, StorageFolders, TreeId};
use serde::{Deserialize, Serialize};

use crate::attempt::{AttemptFolder, StartRecord};
use crate::container::open_repository;
use crate::error::PathContext;
use crate::history::{remove_later_history, submodules};
use crate::program::{self, git, trust};
use crate::{Error, Result, files};

/// The file that holds the output of `git diff HEAD` after the accepted patch was staged.
pub(crate) const STAGED: &str = "staged.patch";

/// How the other harness wants its repository treated.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RepoOptions {
    /// Set if the harness submits `git diff HEAD`. The tree is then reset first, and an accepted
    /// patch is staged.
    pub staged: bool,
    /// Whether the commits that came after HEAD are removed first.
    #[serde(rename = "forgets_the_future")]
    pub removes_later_history: bool,
}

/// The task's repository, with what is needed to put it back as it was found.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskRepository {
    root: PathBuf,
    #[serde(rename = "manners")]
    options: RepoOptions,
    /// Set if the folder was not a git repository. Its `.git` is then removed after the attempt.
    #[serde(rename = "is_borrowed")]
    is_temporary_repository: bool,
    /// Submodules and nested repositories. A patch cannot hold changes to them, so they are always
    /// restored.
    #[serde(default, rename = "inner")]
    nested: Vec<NestedRepository>,
}

/// A submodule or nested repository, as it was found.
#[derive(Serialize, Deserialize)]
struct NestedRepository {
    root: PathBuf,
    head: String,
    files: TreeId,
}

impl TaskRepository {
    /// Prepares the repository around the current folder, and records its starting state.
    pub fn prepare(options: RepoOptions) -> Result<(Self, StartRecord)> {
        let here = env::current_dir().at(".")?;
        let found = here.ancestors().find(|folder| folder.join(".git").exists());
        let (root, is_temporary_repository) = (found.unwrap_or(&here).to_owned(), found.is_none());
        if root == Path::new("/") || is_temporary_repository && options.staged {
            let problem = format!("{} is no project's folder", root.display());
            return Err(Error::usage(problem, "Give the task a working folder of its own."));
        }
        trust(&root)?;
        if is_temporary_repository {
            git(&root, &["init", "--quiet"])?;
        }
        if options.staged {
            git(&root, &["reset", "--quiet", "--hard", "HEAD"])?;
        }
        let head = head_of(&root);
        if options.removes_later_history && !head.is_empty() {
            remove_later_history(&root)?;
        }
        let as_found = |root: PathBuf| {
            Ok(NestedRepository {
                head: head_of(&root),
                files: open_repository(&root)?.working_tree()?,
                root,
            })
        };
        let nested = repositories_in(&root)?.into_iter().map(as_found).collect::<Result<_>>()?;
        let tree = Self { root, options, is_temporary_repository, nested };
        let base_tree = tree.open()?.working_tree()?;
        Ok((tree, StartRecord::without_container(head, base_tree)))
    }

    pub fn open(&self) -> Result<Repository> {
        open_repository(&self.root)
    }

    /// Puts back ignored files that a killed `solve --in-place` may have left moved aside.
    pub fn recover(&self, its_folders: &StorageFolders) -> Result<()> {
        Ok(Repository::open(&self.root, its_folders)?.recover().map(drop)?)
    }

    pub fn restore_nested_repositories(&self) -> Result<()> {
        for root in repositories_in(&self.root)? {
            if !self.nested.iter().any(|it| it.root == root) {
                // The agent created this repository. Without its `.git`, its files belong to the
                // outer tree and are kept or reverted with the rest.
                let own = root.join(".git");
                fs::remove_dir_all(&own).or_else(|_| fs::remove_file(&own)).at(own)?;
            }
        }
        for NestedRepository { root, head, files } in &self.nested {
            if !root.join(".git").exists() {
                return Err(Error::failed(format!("the repository {} is gone", root.display())));
            }
            if head_of(root) != *head && !head.is_empty() {
                git(root, &["reset", "--quiet", "--mixed", head])?;
            }
            restore(root, files)?;
        }
        Ok(())
    }

    /// Stages the accepted patch, which the working tree already holds, if the other harness
    /// submits `git diff HEAD`.
    pub fn submit(&self, start: &StartRecord, attempt: &AttemptFolder) -> Result<()> {
        if !self.options.staged {
            return Ok(());
        }
        self.unstage(start)?;
        let patch = attempt.judged_patch();
        git(&self.root, &["apply", "--cached", "--whitespace=nowarn", &patch.to_string_lossy()])?;
        let diff = program::output(
            program::command("git").current_dir(&self.root).args(["diff", "HEAD"]),
        )?;
        files::write(&attempt.file(STAGED), diff)
    }

    /// Reverts all changes of the attempt.
    pub fn revert(&self, start: &StartRecord) -> Result<()> {
        if self.options.staged {
            self.unstage(start)?;
        }
        restore(&self.root, &start.base_tree)
    }

    pub fn remove_temporary_repository(&self) -> Result<()> {
        let own = self.root.join(".git");
        if self.is_temporary_repository { fs::remove_dir_all(&own).at(own) } else { Ok(()) }
    }

    /// Resets HEAD and the index to the starting commit, since the agent may have staged or
    /// committed anything.
    fn unstage(&self, start: &StartRecord) -> Result<()> {
        git(&self.root, &["reset", "--quiet", "--mixed", &start.head]).map(drop)
    }
}

/// The commit at HEAD, or an empty string in a repository with no commits.
fn head_of(root: &Path) -> String {
    git(root, &["rev-parse", "--quiet", "--verify", "HEAD"]).unwrap_or_default()
}

/// Lists the submodules and nested repositories under `root`, innermost first.
fn repositories_in(root: &Path) -> Result<Vec<PathBuf>> {
    let untracked = git(root, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    let untracked = untracked.split('\0').filter_map(|it| Some(root.join(it.strip_suffix('/')?)));
    let mut found = Vec::new();
    for nested in submodules(root)?.into_iter().chain(untracked) {
        trust(&nested)?;
        found.extend(repositories_in(&nested)?);
        found.push(nested);
    }
    Ok(found)
}

fn restore(root: &Path, files: &TreeId) -> Result<()> {
    let repository = open_repository(root)?;
    let left = repository.working_tree()?;
    if left != *files {
        repository.switch_working_tree(&left, files)?;
    }
    match repository.working_tree()? == *files {
        true => Ok(()),
        false => Err(Error::failed("the tree holds changes that cannot be taken back")),
    }
}
