//! Makes Python import a workspace's code even if an editable install points at another checkout.
//! That is the user's own under `copy` isolation, or a linked worktree whose virtual environment is
//! shared.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use proofmark_exec::SandboxLayout;

use super::pool::PooledFolder;
use super::{Isolation, Workspaces};
use crate::{IgnoredKind, Result, filesystem};

pub fn hook_folder(pooled: &PooledFolder) -> PathBuf {
    pooled.shared().join("python")
}

/// Installs the import hook if the project has other checkouts, and returns their roots.
pub fn redirect(
    workspaces: &Workspaces,
    pooled: &PooledFolder,
    layout: &mut SandboxLayout,
) -> Result<Vec<PathBuf>> {
    let mut foreign = workspaces.repository.linked_roots()?;
    if workspaces.isolation == Isolation::Copy {
        foreign.push(workspaces.repository.root().to_owned());
    }
    if !foreign.is_empty() {
        let folder = hook_folder(pooled);
        filesystem::write(&folder.join("sitecustomize.py"), include_str!("imports.py"))?;
        let roots = [&layout.root].into_iter().chain(&foreign);
        let lines: Vec<_> = roots.map(|root| root.as_os_str().as_encoded_bytes()).collect();
        filesystem::write(&folder.join("roots"), lines.join(&b'\n'))?;
        let earlier = var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let search = [folder].into_iter().chain(earlier.iter().flat_map(split_paths));
        layout.env.push(("PYTHONPATH".into(), join_paths(search).unwrap_or_default()));
    }
    Ok(foreign)
}

/// Finds an editable install that points at one of `roots`, unless the hook has run.
pub fn unredirected_install(
    workspaces: &Workspaces,
    pooled: &PooledFolder,
    roots: &[&Path],
) -> Option<PathBuf> {
    if roots.is_empty() || hook_folder(pooled).join("used").exists() {
        return None;
    }
    let included =
        workspaces.ignored.iter().filter(|entry| entry.kind == IgnoredKind::Dependencies);
    let environments = included
        .map(|entry| workspaces.repository.root().join(&entry.path))
        .chain(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(var_os).map(PathBuf::from));
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    environments
        .flat_map(|environment| entries(environment.join("lib")))
        .flat_map(|python| entries(python.path().join("site-packages")))
        .map(|entry| entry.path())
        .filter(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".pth") || name.starts_with("__editable__")
        })
        .find(|file| {
            let content = fs::read(file).unwrap_or_default();
            roots.iter().any(|root| content.contains_str(root.as_os_str().as_encoded_bytes()))
        })
}
