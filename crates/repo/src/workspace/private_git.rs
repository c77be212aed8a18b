//! Creates a workspace's own `.git`. It shares the user's history, but has separate refs, index and
//! hooks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proofmark_exec::{Mount, SandboxLayout};

use super::Workspaces;
use super::pool::PooledFolder;
use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::git::quoted;
use crate::store::write_git_folder;
use crate::{Error, Repository, Result, TreeId};

/// The user's refs and the git settings that a checkout needs, read once for each run.
pub struct UserGitState {
    head: Option<(String, TreeId)>,
    branch: Option<String>,
    packed_refs: Vec<u8>,
    pub converts_to_crlf: bool,
    /// The result of [`Repository::filter_overrides`].
    pub filters: Vec<String>,
}

impl UserGitState {
    pub fn read(repository: &Repository) -> Result<Self> {
        let head = match repository.commit("HEAD")? {
            Some(commit) => Some((commit.clone(), repository.tree_of(&commit)?)),
            None => None,
        };
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let kinds = ["refs/heads", "refs/remotes", "refs/tags"];
        Ok(Self {
            head,
            branch: repository.head_ref()?,
            packed_refs: repository.git().args(list).args(kinds).bytes()?,
            converts_to_crlf: repository.is_on("core.autocrlf")?,
            filters: repository.filter_overrides()?,
        })
    }
}

/// Gives a private checkout its `.git`.
pub fn create_for_checkout(
    workspaces: &Workspaces,
    tree: &TreeId,
    pooled: &PooledFolder,
    layout: &mut SandboxLayout,
) -> Result<()> {
    write(workspaces, &pooled.tree().join(".git"), tree, &pooled.index(), pooled, layout)
}

/// Gives an in-place workspace its own git folder. The user's `.git` stays where it is, so a `git`
/// wrapper at the front of `PATH` redirects commands to the new folder.
pub fn create_for_in_place(
    workspaces: &Workspaces,
    tree: &TreeId,
    index: &Path,
    pooled: &PooledFolder,
    layout: &mut SandboxLayout,
) -> Result<()> {
    let repository = workspaces.repository;
    let (own, programs) = (pooled.shared().join("git"), pooled.shared().join("bin"));
    write(workspaces, &own, tree, index, pooled, layout)?;
    let real = which::which("git").map_err(|error| Error::NoGit(std::io::Error::other(error)))?;
    let mut script = String::from("#!/bin/sh\n");
    let values = [&real, &repository.git_dir, &own, repository.root()];
    for (name, value) in ["real", "users", "own", "root"].into_iter().zip(values) {
        script += &format!("{name}={}\n", quoted(value));
    }
    let shim = programs.join("git");
    filesystem::write(&shim, script + include_str!("git.sh"))?;
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).at(&shim)?;

    let mut path = programs.into_os_string();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    layout.env.push(("PATH".into(), path));
    let users = repository.root().join(".git");
    layout.mounts.push(Mount::ReadOnly { source: users.clone(), target: users });
    Ok(())
}

fn write(
    workspaces: &Workspaces,
    folder: &Path,
    tree: &TreeId,
    index: &Path,
    pooled: &PooledFolder,
    layout: &mut SandboxLayout,
) -> Result<()> {
    let Workspaces { repository, git_state, .. } = workspaces;
    let (ours, users) = (repository.store().objects(), repository.common_dir.join("objects"));
    // Under `mount` isolation the checkout covers the user's `.git`, so its objects are mounted at
    // another path.
    let users_shown = match layout.files != layout.root {
        true => pooled.private().join("history"),
        false => users.clone(),
    };
    let settings = "bare = false\n[gc]\nauto = 0\n[commit]\ngpgsign = false\n\
                    [user]\nname = Proofmark\nemail = proofmark@localhost";
    write_git_folder(folder, &repository.object_format, settings, &[&users_shown, &ours])?;
    layout.mounts.push(Mount::ReadOnly { source: users, target: users_shown });
    layout.mounts.push(Mount::ReadOnly { source: ours.clone(), target: ours });

    // With the user's uncommitted work committed, `git stash` and `git reset` cannot lose it.
    let commit = match &git_state.head {
        Some((commit, committed)) if committed == tree => commit.clone(),
        head => {
            repository.store().commit(tree, head.as_ref().map(|(commit, _)| commit.as_str()))?
        }
    };
    match &git_state.branch {
        Some(branch) => {
            filesystem::write(&folder.join("HEAD"), format!("ref: {branch}\n"))?;
            filesystem::write(&folder.join(branch), format!("{commit}\n"))?;
        }
        None => filesystem::write(&folder.join("HEAD"), format!("{commit}\n"))?,
    }
    filesystem::write(&folder.join("packed-refs"), &git_state.packed_refs)?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        CopyOptions::EXACT.copy(&repository.common_dir.join(name), &folder.join(name))?;
    }
    CopyOptions::EXACT.copy(index, &folder.join("index"))
}
