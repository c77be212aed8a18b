//! Finds a project's `.env` files and the repositories inside it, without asking git, which could
//! run a program that a command has just configured.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::guard::is_settings_folder;

/// The shallowest come first, so a very large tree loses only its deepest folders.
const MOST_FOLDERS: usize = 10_000;
const NEAR_THE_TOP: usize = 20;

const INSTALLED_OR_BUILT: [&str; 9] = [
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

#[derive(Default)]
pub(crate) struct Survey {
    pub env_files: Vec<PathBuf>,
    /// Each `.git`, and each folder of an agent's or an editor's settings.
    pub settings: Vec<PathBuf>,
    /// What the project, and its files and folders near the top, are called.
    pub names: BTreeSet<String>,
}

impl Survey {
    pub fn of(root: &Path) -> Self {
        let (mut this, mut folders) = (Self::default(), VecDeque::from([root.to_owned()]));
        this.names.extend(root.iter().map(|name| name.to_string_lossy().into()));
        for number in 0..MOST_FOLDERS {
            let Some(folder) = folders.pop_front() else { break };
            let holds_only_variables = folder.iter().any(|name| name == ".envs");
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let Some(name) = name.to_str() else { continue };
                if number < NEAR_THE_TOP {
                    this.names.extend(name.split('.').next().map(String::from));
                }
                this.settings
                    .extend((name == ".git" || is_settings_folder(name)).then(|| entry.path()));
                if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                    this.env_files
                        .extend((holds_only_variables || is_env_file(name)).then(|| entry.path()));
                } else if name != ".git" && !INSTALLED_OR_BUILT.contains(&name) {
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
