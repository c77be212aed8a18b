//! Removes all commits that came after HEAD from a repository, because the task's real fix may be
//! among them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::PathContext;
use crate::program::git;
use crate::{Error, Result, files};

/// Files and folders in `.git` that can name later commits or describe their content.
const POINTERS: [&str; 4] = ["ORIG_HEAD", "FETCH_HEAD", "info/refs", "objects/info/commit-graph"];
const POINTER_FOLDERS: [&str; 3] = ["logs", "worktrees", "objects/info/commit-graphs"];

/// Removes all remotes, and every ref and commit that HEAD does not contain, in submodules too.
/// Earlier tags stay, because builds take their version number from them.
pub fn remove_later_history(repository: &Path) -> Result<()> {
    let git = |arguments: &[&str]| git(repository, arguments);
    for remote in git(&["remote"])?.lines() {
        git(&["remote", "remove", remote])?;
    }
    let (all, past) = (
        git(&["for-each-ref", "--format=%(refname)"])?,
        git(&["for-each-ref", "--format=%(refname)", "--merged=HEAD"])?,
    );
    let past: HashSet<_> = past.lines().collect();
    for later in all.lines().filter(|name| !past.contains(name)) {
        git(&["update-ref", "--no-deref", "-d", later])?;
    }
    let own = repository.join(git(&["rev-parse", "--git-dir"])?);
    remove_pointers(&own)?;
    // Repacking a large history takes minutes, so it is skipped for the many images that have no
    // later commits.
    if has_other_commits(repository)? {
        git(&["repack", "-a", "-d", "-q"])?;
        let alternates = own.join("objects/info/alternates");
        alternates.exists().then(|| fs::remove_file(&alternates)).transpose().at(&alternates)?;
        git(&["prune", "--expire=now"])?;
        if has_other_commits(repository)? {
            return Err(Error::failed("later commits are still in the repository"));
        }
    }
    submodules(repository)?.iter().try_for_each(|it| remove_later_history(it))
}

/// The paths of the submodules that are checked out.
pub fn submodules(repository: &Path) -> Result<Vec<PathBuf>> {
    let listed = git(repository, &["ls-files", "-z", "--stage"])?;
    let links = listed.split('\0').filter(|entry| entry.starts_with("160000"));
    let submodules = links.filter_map(|link| Some(repository.join(link.split_once('\t')?.1)));
    Ok(submodules.filter(|it| it.join(".git").exists()).collect())
}

fn remove_pointers(own: &Path) -> Result<()> {
    let packs = own.join("objects/pack");
    let mut kept = if packs.is_dir() { files::list_files(&packs)? } else { Vec::new() };
    kept.retain(|file| file.extension().is_some_and(|it| it == "keep"));
    let pointers =
        POINTERS.iter().map(|it| own.join(it)).chain(kept.iter().map(|it| packs.join(it)));
    pointers.filter(|it| it.exists()).try_for_each(|it| fs::remove_file(&it).at(&it))?;
    let folders = POINTER_FOLDERS.iter().map(|it| own.join(it));
    folders.filter(|it| it.exists()).try_for_each(|it| fs::remove_dir_all(&it).at(&it))
}

fn has_other_commits(repository: &Path) -> Result<bool> {
    let list = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype)"];
    let stored = git(repository, &list)?.lines().filter(|kind| *kind == "commit").count();
    Ok(stored.to_string() != git(repository, &["rev-list", "--count", "HEAD"])?)
}
