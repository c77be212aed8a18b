//! The other harness's working tree, before and after an attempt.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_repo::{Folders, Repository, TreeId};
use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, Setting};
use crate::container::open_repository;
use crate::error::At;
use crate::history::{forget_the_future, submodules};
use crate::program::{self, git, trust};
use crate::{Error, Result, files};

/// What `git diff HEAD` gave once the accepted patch was staged.
pub(crate) const STAGED: &str = "staged.patch";

/// How the other harness wants its repository treated.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manners {
    /// It submits `git diff HEAD`: so reset the tree first, and stage an accepted patch.
    pub staged: bool,
    pub forgets_the_future: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    root: PathBuf,
    manners: Manners,
    /// It was no repository, and is none again afterwards.
    is_borrowed: bool,
    /// No patch can hold a change to one of these, so none may stay.
    #[serde(default)]
    inner: Vec<Inner>,
}

/// A submodule or nested repository, as it was found.
#[derive(Serialize, Deserialize)]
struct Inner {
    root: PathBuf,
    head: String,
    files: TreeId,
}

impl Tree {
    /// Makes the current folder ready.
    pub fn prepare(manners: Manners) -> Result<(Self, Setting)> {
        let here = env::current_dir().at(".")?;
        let found = here.ancestors().find(|folder| folder.join(".git").exists());
        let (root, is_borrowed) = (found.unwrap_or(&here).to_owned(), found.is_none());
        if root == Path::new("/") || is_borrowed && manners.staged {
            let problem = format!("{} is no project's folder", root.display());
            return Err(Error::usage(problem, "Give the task a working folder of its own."));
        }
        trust(&root)?;
        if is_borrowed {
            git(&root, &["init", "--quiet"])?;
        }
        if manners.staged {
            git(&root, &["reset", "--quiet", "--hard", "HEAD"])?;
        }
        let head = head_of(&root);
        if manners.forgets_the_future && !head.is_empty() {
            forget_the_future(&root)?;
        }
        let as_found = |root: PathBuf| {
            Ok(Inner { head: head_of(&root), files: open_repository(&root)?.working_tree()?, root })
        };
        let inner = repositories_in(&root)?.into_iter().map(as_found).collect::<Result<_>>()?;
        let tree = Self { root, manners, is_borrowed, inner };
        let base_tree = tree.open()?.working_tree()?;
        Ok((tree, Setting::unattended(head, base_tree)))
    }

    pub fn open(&self) -> Result<Repository> {
        open_repository(&self.root)
    }

    /// A command that was killed may have left ignored files out of their place.
    pub fn recover(&self, its_folders: &Folders) -> Result<()> {
        Ok(Repository::open(&self.root, its_folders)?.recover().map(drop)?)
    }

    pub fn restore_inner_repositories(&self) -> Result<()> {
        for root in repositories_in(&self.root)? {
            if !self.inner.iter().any(|it| it.root == root) {
                // Its files are then the outer tree's, to be kept or taken back with the rest.
                let own = root.join(".git");
                fs::remove_dir_all(&own).or_else(|_| fs::remove_file(&own)).at(own)?;
            }
        }
        for Inner { root, head, files } in &self.inner {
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

    /// Puts the accepted patch, which the tree holds, where the other harness looks for it.
    pub fn submit(&self, setting: &Setting, attempt: &Attempt) -> Result<()> {
        if !self.manners.staged {
            return Ok(());
        }
        self.unstage(setting)?;
        let patch = attempt.judged_patch();
        git(&self.root, &["apply", "--cached", "--whitespace=nowarn", &patch.to_string_lossy()])?;
        let diff = program::output(
            program::command("git").current_dir(&self.root).args(["diff", "HEAD"]),
        )?;
        files::write(&attempt.file(STAGED), diff)
    }

    pub fn withdraw(&self, setting: &Setting) -> Result<()> {
        if self.manners.staged {
            self.unstage(setting)?;
        }
        restore(&self.root, &setting.base_tree)
    }

    pub fn leave(&self) -> Result<()> {
        let own = self.root.join(".git");
        if self.is_borrowed { fs::remove_dir_all(&own).at(own) } else { Ok(()) }
    }

    /// The agent may have staged or committed anything.
    fn unstage(&self, setting: &Setting) -> Result<()> {
        git(&self.root, &["reset", "--quiet", "--mixed", &setting.head]).map(drop)
    }
}

/// Empty before the first commit.
fn head_of(root: &Path) -> String {
    git(root, &["rev-parse", "--quiet", "--verify", "HEAD"]).unwrap_or_default()
}

/// Each comes after those that it holds.
fn repositories_in(root: &Path) -> Result<Vec<PathBuf>> {
    let untracked = git(root, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    let nested = untracked.split('\0').filter_map(|it| Some(root.join(it.strip_suffix('/')?)));
    let mut found = Vec::new();
    for inner in submodules(root)?.into_iter().chain(nested) {
        trust(&inner)?;
        found.extend(repositories_in(&inner)?);
        found.push(inner);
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
