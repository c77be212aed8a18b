//! Finds copies of a project that `pip install .` left in a Python environment.

use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

use super::detect::MANIFESTS;
use crate::detect::TreeIndex;
use crate::ecosystems::InstalledCopy;

/// How many folders deep projects are searched for.
const DEPTH: usize = 3;

/// The folder of each Python project under `files`, relative to it. The root is always included.
pub fn project_folders(files: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_other =
            ["__init__.py", "pyvenv.cfg"].iter().any(|it| entry.path().join(it).exists());
        let is_aside =
            name.starts_with('.') || ["node_modules", "target", "tests"].contains(&&*name);
        entry.file_type().is_dir() && !is_aside && !is_other
    };
    let walk = WalkDir::new(files).min_depth(1).max_depth(DEPTH).sort_by_file_name().into_iter();
    let folders = walk.filter_entry(is_own).flatten().map(walkdir::DirEntry::into_path);
    let projects = folders.filter(|folder| MANIFESTS.iter().any(|it| folder.join(it).exists()));
    let relative = projects.flat_map(|folder| folder.strip_prefix(files).map(PathBuf::from));
    [PathBuf::new()].into_iter().chain(relative).collect()
}

/// The installed copy of the package that contains `file`. Our hooks normally put the trial's files
/// ahead of such a copy, but they do not reach every Python, such as one started with `-I`.
pub fn copy_of(tree_index: &TreeIndex, file: &Path) -> Option<InstalledCopy> {
    let packages =
        file.ancestors().skip(1).take_while(|it| tree_index.has(&it.join("__init__.py")));
    let top = packages.last().unwrap_or(file);
    let entry = if top == file { file.to_owned() } else { top.join("__init__.py") };
    let module = entry.strip_prefix(top.parent()?).ok()?;

    let root = tree_index.repository.root();
    let local = file
        .ancestors()
        .flat_map(|it| [".venv", "venv", "env"].map(|name| root.join(it).join(name)));
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(env::var_os).map(PathBuf::from);
    let on_path = which::which("python3").ok().and_then(|it| Some(it.parent()?.parent()?.into()));
    let own = env::home_dir().map(|home| home.join(".local"));
    let versions =
        local.chain(active).chain(on_path).chain(own).flat_map(|it| fs::read_dir(it.join("lib")));
    let mut folders = versions.flatten().flatten().map(|it| it.path().join("site-packages"));
    let path = folders.find(|it| it.join(module).is_file())?.join(top.file_name()?);
    let remedy = "Install the project with `pip install -e .`, or let the check's Python keep \
                  PYTHONPATH (no -I or -E).";
    Some(InstalledCopy { path, entry: Some(entry), remedy: remedy.into() })
}
