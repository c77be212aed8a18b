//! Finds a project's `.env` files and the repositories inside it, without asking git, which could
//! run a program that a command has just configured.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

/// The shallowest come first, so a very large tree loses only its deepest folders.
const MOST_FOLDERS: usize = 10_000;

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
    /// Each `.git`, be it a folder, a file or a link.
    pub repositories: Vec<PathBuf>,
}

impl Survey {
    pub fn of(root: &Path) -> Self {
        let (mut this, mut folders) = (Self::default(), VecDeque::from([root.to_owned()]));
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = folders.pop_front() else { break };
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let Some(name) = name.to_str() else { continue };
                if name == ".git" {
                    this.repositories.push(entry.path());
                } else if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                    this.env_files.extend(is_env_file(name).then(|| entry.path()));
                } else if !INSTALLED_OR_BUILT.contains(&name) {
                    folders.push_back(entry.path());
                }
            }
        }
        this
    }
}

fn is_env_file(name: &str) -> bool {
    const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
    let is_named = name.starts_with(".env.")
        || name.ends_with(".env")
        || [".envrc", ".flaskenv", ".dev.vars"].contains(&name);
    is_named && !name.split('.').any(|part| TEMPLATES.contains(&part))
}
