//! A workspace's own `.git`: the user's history, with refs, index and hooks that are not theirs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proofmark_exec::{Layout, Mount};

use super::Workspaces;
use super::slot::Slot;
use crate::error::At;
use crate::folders::{self, Mirror};
use crate::git::quoted;
use crate::store::write_git_folder;
use crate::{Error, Repository, Result, TreeId};

/// The user's refs, read once a run.
pub struct History {
    head: Option<(String, TreeId)>,
    branch: Option<String>,
    packed_refs: Vec<u8>,
    pub converts_to_crlf: bool,
    /// Settings that have the user's filters run in the user's folder.
    pub filters: Vec<String>,
}

impl History {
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
pub fn inside(
    workspaces: &Workspaces,
    tree: &TreeId,
    slot: &Slot,
    layout: &mut Layout,
) -> Result<()> {
    write(workspaces, &slot.tree().join(".git"), tree, &slot.index(), slot, layout)
}

/// In place the user's `.git` stays where it is, so a `git` early on `PATH` steers around it.
pub fn beside_users(
    workspaces: &Workspaces,
    tree: &TreeId,
    index: &Path,
    slot: &Slot,
    layout: &mut Layout,
) -> Result<()> {
    let repository = workspaces.repository;
    let (own, programs) = (slot.shared().join("git"), slot.shared().join("bin"));
    write(workspaces, &own, tree, index, slot, layout)?;
    let real = which::which("git").map_err(|error| Error::NoGit(std::io::Error::other(error)))?;
    let mut script = String::from("#!/bin/sh\n");
    let values = [&real, &repository.git_dir, &own, repository.root()];
    for (name, value) in ["real", "users", "own", "root"].into_iter().zip(values) {
        script += &format!("{name}={}\n", quoted(value));
    }
    let shim = programs.join("git");
    folders::write(&shim, script + include_str!("git.sh"))?;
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
    slot: &Slot,
    layout: &mut Layout,
) -> Result<()> {
    let Workspaces { repository, history, .. } = workspaces;
    let (ours, users) = (repository.store().objects(), repository.common_dir.join("objects"));
    // A mount covers the usual path of the user's objects, so they are shown at another.
    let users_shown = match layout.files != layout.root {
        true => slot.private().join("history"),
        false => users.clone(),
    };
    let settings = "bare = false\n[gc]\nauto = 0\n[commit]\ngpgsign = false\n\
                    [user]\nname = Proofmark\nemail = proofmark@localhost";
    write_git_folder(folder, &repository.object_format, settings, &[&users_shown, &ours])?;
    layout.mounts.push(Mount::ReadOnly { source: users, target: users_shown });
    layout.mounts.push(Mount::ReadOnly { source: ours.clone(), target: ours });

    // With the user's uncommitted work committed, `git stash` and `git reset` cannot lose it.
    let commit = match &history.head {
        Some((commit, committed)) if committed == tree => commit.clone(),
        head => {
            repository.store().commit(tree, head.as_ref().map(|(commit, _)| commit.as_str()))?
        }
    };
    match &history.branch {
        Some(branch) => {
            folders::write(&folder.join("HEAD"), format!("ref: {branch}\n"))?;
            folders::write(&folder.join(branch), format!("{commit}\n"))?;
        }
        None => folders::write(&folder.join("HEAD"), format!("{commit}\n"))?,
    }
    folders::write(&folder.join("packed-refs"), &history.packed_refs)?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        Mirror::EXACT.copy(&repository.common_dir.join(name), &folder.join(name))?;
    }
    Mirror::EXACT.copy(index, &folder.join("index"))
}
