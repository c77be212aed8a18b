//! Which files make another program run something.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::git_config;
use crate::Settings;

/// From a project's root. Coding agents and editors run what these name, most without asking.
const HOOK_SETTINGS: [&str; 15] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".lefthook.yml",
    ".lefthook-local.yml",
    "lefthook.yml",
    "lefthook-local.yml",
    ".mcp.json",
    ".pre-commit-config.yaml",
    ".vscode/mcp.json",
    ".vscode/tasks.json",
];

/// Where the scripts that those settings run are kept.
const HOOK_FOLDERS: [&str; 4] = [".claude/hooks", ".codex/hooks", ".cursor/hooks", ".gemini/hooks"];

const MOST_HOOKS: usize = 1_000;

/// From the home folder, which matters where that is the workspace.
const STARTUP_FILES: [&str; 9] = [
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".config/git/config",
    ".config/fish/config.fish",
];

/// Whether a path from a project's root names programs that run outside any sandbox.
pub fn is_hook_setting(path: &Path) -> bool {
    let is_of_hooks = |folder: &Path| {
        HOOK_FOLDERS.iter().chain(&[".husky", ".githooks"]).any(|it| folder.ends_with(it))
    };
    HOOK_SETTINGS.iter().any(|it| path.ends_with(it)) || path.ancestors().any(is_of_hooks)
}

/// Whether a folder of this name holds such settings, at any depth of a project.
pub fn is_settings_folder(name: &str) -> bool {
    name.starts_with('.')
        && HOOK_SETTINGS.iter().any(|it| it.split_once('/').is_some_and(|it| it.0 == name))
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Places {
    pub root: PathBuf,
    /// Each `.git`, and each folder of an agent's or an editor's settings.
    pub settings: Vec<PathBuf>,
    /// Where commands can write. Elsewhere, a change is not theirs.
    pub writable: Vec<PathBuf>,
    /// What is mounted read-only, or opened by the user.
    pub exempt: Vec<PathBuf>,
    files: Vec<PathBuf>,
    /// The folder of hooks and the included files that the root's git config names.
    configured: Vec<PathBuf>,
}

impl Places {
    pub fn new(settings: &Settings, root: PathBuf) -> Self {
        let home = std::env::home_dir().unwrap_or_default();
        let mut files = settings.guarded.clone();
        files.extend(STARTUP_FILES.map(|name| home.join(name)));
        files.retain(|file| file.starts_with(&root));
        let mut own = settings.project_settings.clone();
        for name in HOOK_SETTINGS.iter().chain(&[".git/"]) {
            match name.split_once('/') {
                Some((folder, _)) => own.push(root.join(folder)),
                None => files.push(root.join(name)),
            }
        }
        own.sort();
        own.dedup();
        Self {
            settings: own,
            writable: vec![root.clone()],
            exempt: settings.exceptions.writable.clone(),
            files,
            configured: Vec::new(),
            root,
        }
    }

    pub fn read_git_config(&mut self) {
        self.configured = git_config::hooks_and_includes(&self.root);
    }

    /// Every guarded path as things stand, with the folders that lead to it. A folder sorts before
    /// what it holds.
    pub fn list(&self) -> BTreeSet<PathBuf> {
        let mut found: Vec<_> = self.files.iter().chain(&self.settings).cloned().collect();
        self.configured.iter().for_each(|path| self.list_hooks(path, &mut found));
        self.git_folders().for_each(|folder| self.list_git_folder(&folder, &mut found));
        for folder in self.settings.iter().filter(|it| it.exists()) {
            found.extend(inside(folder, &HOOK_SETTINGS));
            inside(folder, &HOOK_FOLDERS).for_each(|hooks| self.list_hooks(&hooks, &mut found));
        }
        let leading = found.iter().flat_map(|path| path.ancestors());
        leading.filter(|path| self.is_reachable(path)).map(PathBuf::from).collect()
    }

    pub fn git_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.settings.iter().filter(|it| it.ends_with(".git")).filter_map(|it| git_folder(it))
    }

    pub fn is_reachable(&self, path: &Path) -> bool {
        let within = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        within(&self.writable) && !within(&self.exempt)
    }

    /// Whether a file at `path` would be guarded, were it made.
    pub fn would_list(&self, path: &Path) -> bool {
        let is_in_settings = |folder: &Path| {
            inside(folder, &HOOK_SETTINGS)
                .chain(inside(folder, &HOOK_FOLDERS))
                .any(|it| path.starts_with(it))
        };
        let is_named = self.files.iter().any(|it| it == path)
            || path.starts_with(&self.root) && path.ancestors().any(is_in_settings)
            || self.configured.iter().any(|it| path.starts_with(it));
        is_named && self.is_reachable(path)
    }

    fn list_git_folder(&self, folder: &Path, found: &mut Vec<PathBuf>) {
        found.extend(["config", "config.worktree", "commondir"].map(|name| folder.join(name)));
        self.list_hooks(&folder.join("hooks"), found);
        for inner in ["worktrees", "modules"] {
            self.list_git_folders_in(&folder.join(inner), found);
        }
        // A linked worktree's hooks and config are those of the folder that it shares.
        let shared = folder.parent().filter(|it| it.ends_with("worktrees")).and_then(Path::parent);
        if let Some(shared) = shared.filter(|it| !found.contains(&it.join("config"))) {
            self.list_git_folder(shared, found);
        }
    }

    /// A submodule's name may have slashes.
    fn list_git_folders_in(&self, parent: &Path, found: &mut Vec<PathBuf>) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
            match is_folder {
                true if path.join("HEAD").exists() => self.list_git_folder(&path, found),
                true => self.list_git_folders_in(&path, found),
                false => found.push(path),
            }
        }
    }

    fn list_hooks(&self, folder: &Path, found: &mut Vec<PathBuf>) {
        if !self.is_reachable(folder) {
            return;
        }
        found.push(folder.into());
        // Husky's hooks, in `.husky/_`, run the scripts of the same name one folder up.
        let scripts = folder.parent().filter(|_| folder.ends_with(".husky/_"));
        let walk = WalkDir::new(scripts.unwrap_or(folder)).min_depth(1).into_iter();
        let walk = walk
            .filter_entry(|it| it.file_name() != "node_modules" && it.file_name() != "__pycache__");
        // Hooks keep notes beside themselves.
        let is_data = |it: &PathBuf| {
            it.extension()
                .is_some_and(|end| ["sample", "log", "jsonl", "txt"].iter().any(|it| end == *it))
        };
        found.extend(
            walk.flatten().take(MOST_HOOKS).map(DirEntry::into_path).filter(|it| !is_data(it)),
        );
    }
}

/// Those of `names` that start with the name of `folder`, as paths in it.
fn inside(folder: &Path, names: &'static [&str]) -> impl Iterator<Item = PathBuf> {
    let parts = names.iter().filter_map(|name| name.split_once('/'));
    parts.filter(move |(own, _)| folder.ends_with(own)).map(move |(_, rest)| folder.join(rest))
}

/// The git folder with the config and the hooks of the project at `root`.
pub fn shared_git_folder(root: &Path) -> Option<PathBuf> {
    let own = git_folder(&root.join(".git"))?;
    own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim())
        .canonicalize()
        .ok()
}

/// Where a `.git` leads.
pub fn git_folder(dot_git: &Path) -> Option<PathBuf> {
    match dot_git.symlink_metadata().ok()? {
        found if found.is_dir() => Some(dot_git.into()),
        _ if !dot_git.is_file() => dot_git.canonicalize().ok(),
        _ => {
            let pointer = fs::read_to_string(dot_git).ok()?;
            dot_git.with_file_name(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()
        }
    }
}
