//! Finds a project's `.env` files, nested repositories and settings folders. It walks the tree
//! itself, because git could run a program that a command has just configured.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::guard::is_settings_folder;

/// The scan stops after this many folders. It is breadth-first, so only the deepest are missed.
const MAX_FOLDERS: usize = 10_000;
/// How many of the first folders contribute to [`ProjectScan::names`].
const NAME_FOLDERS: usize = 20;

/// Folders of dependencies and build output, which the scan skips.
const SKIPPED_FOLDERS: [&str; 9] = [
    "node_modules",
    "site-packages",
    "__pycache__",
    "target",
    ".venv",
    ".tox",
    ".nox",
    ".cache",
    ".rustup",
];

/// The result of one walk over a project.
#[derive(Default)]
pub(crate) struct ProjectScan {
    pub env_files: Vec<PathBuf>,
    /// Each `.git`, and each settings folder of a coding agent or an editor.
    pub settings: Vec<PathBuf>,
    /// The components of the project's path, and the names of the entries near its top. These words
    /// are never redacted.
    pub names: BTreeSet<String>,
}

impl ProjectScan {
    pub fn of(root: &Path) -> Self {
        let (mut this, mut folders) = (Self::default(), VecDeque::from([root.to_owned()]));
        this.names.extend(root.iter().map(|name| name.to_string_lossy().into()));
        for number in 0..MAX_FOLDERS {
            let Some(folder) = folders.pop_front() else { break };
            let holds_only_variables = folder.iter().any(|name| name == ".envs");
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let Some(name) = name.to_str() else { continue };
                if number < NAME_FOLDERS {
                    this.names.extend(name.split('.').next().map(String::from));
                }
                this.settings
                    .extend((name == ".git" || is_settings_folder(name)).then(|| entry.path()));
                if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                    this.env_files
                        .extend((holds_only_variables || is_env_file(name)).then(|| entry.path()));
                } else if name != ".git" && !SKIPPED_FOLDERS.contains(&name) {
                    folders.push_back(entry.path());
                }
            }
        }
        this
    }
}

/// The `.env` files in one folder.
pub(crate) fn env_files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_str().is_some_and(is_env_file)).map(|it| it.path())
}

fn is_env_file(name: &str) -> bool {
    const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
    let is_named = name.starts_with(".env.")
        || name.ends_with(".env")
        || [".envrc", ".flaskenv", ".dev.vars", "env.local"].contains(&name);
    is_named && !name.split('.').any(|part| TEMPLATES.contains(&part))
}
