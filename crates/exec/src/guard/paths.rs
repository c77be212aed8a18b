//! Lists the files that can make another program run something, and that are therefore guarded.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::git_config;
use crate::SandboxSettings;

/// Settings files, relative to a project's root. Coding agents and editors run the commands in
/// them, most without asking.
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

/// The folders with the scripts that those settings run.
const HOOK_FOLDERS: [&str; 4] = [".claude/hooks", ".codex/hooks", ".cursor/hooks", ".gemini/hooks"];

/// The most entries that are guarded in one hooks folder.
const MAX_HOOKS: usize = 1_000;

/// Shell and git startup files, relative to the home folder. They are guarded if the workspace
/// contains them.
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

/// Whether the file at `path`, relative to a project's root, names programs that run outside any
/// sandbox.
pub fn is_hook_setting(path: &Path) -> bool {
    let is_of_hooks = |folder: &Path| {
        HOOK_FOLDERS.iter().chain(&[".husky", ".githooks"]).any(|it| folder.ends_with(it))
    };
    HOOK_SETTINGS.iter().any(|it| path.ends_with(it)) || path.ancestors().any(is_of_hooks)
}

/// Whether a folder with this name, at any depth of a project, holds hook settings.
pub fn is_settings_folder(name: &str) -> bool {
    name.starts_with('.')
        && HOOK_SETTINGS.iter().any(|it| it.split_once('/').is_some_and(|it| it.0 == name))
}

/// The locations to guard in one workspace.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct GuardedPaths {
    pub root: PathBuf,
    /// Each `.git`, and each settings folder of a coding agent or an editor.
    pub settings: Vec<PathBuf>,
    /// The folders that commands can write to. A change anywhere else was not made by a command.
    pub writable: Vec<PathBuf>,
    /// Paths that are not guarded, because they are mounted read-only or listed in `allow_write`.
    pub exempt: Vec<PathBuf>,
    /// Single files to guard.
    files: Vec<PathBuf>,
    /// The hooks folder and the included files that the root repository's git config names.
    configured: Vec<PathBuf>,
}

impl GuardedPaths {
    pub fn new(settings: &SandboxSettings, root: PathBuf) -> Self {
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

    /// Every path that is guarded now, with its parent folders. A folder sorts before its contents.
    pub fn list(&self) -> BTreeSet<PathBuf> {
        let mut found: Vec<_> = self.files.iter().chain(&self.settings).cloned().collect();
        self.configured.iter().for_each(|path| self.list_hooks(path, &mut found));
        self.git_folders().for_each(|folder| self.list_git_folder(&folder, &mut found));
        for folder in self.settings.iter().filter(|it| it.exists()) {
            found.extend(inside(folder, &HOOK_SETTINGS));
            inside(folder, &HOOK_FOLDERS).for_each(|hooks| self.list_hooks(&hooks, &mut found));
        }
        let leading = found.iter().flat_map(|path| path.ancestors());
        leading.filter(|path| self.is_writable_by_commands(path)).map(PathBuf::from).collect()
    }

    pub fn git_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.settings.iter().filter(|it| it.ends_with(".git")).filter_map(|it| git_folder(it))
    }

    /// Whether commands can write to `path`, and it is not exempt.
    pub fn is_writable_by_commands(&self, path: &Path) -> bool {
        let within = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        within(&self.writable) && !within(&self.exempt)
    }

    /// Whether a file at `path` would be guarded if it were created.
    pub fn would_guard(&self, path: &Path) -> bool {
        let is_in_settings = |folder: &Path| {
            inside(folder, &HOOK_SETTINGS)
                .chain(inside(folder, &HOOK_FOLDERS))
                .any(|it| path.starts_with(it))
        };
        let is_named = self.files.iter().any(|it| it == path)
            || path.starts_with(&self.root) && path.ancestors().any(is_in_settings)
            || self.configured.iter().any(|it| path.starts_with(it));
        is_named && self.is_writable_by_commands(path)
    }

    fn list_git_folder(&self, folder: &Path, found: &mut Vec<PathBuf>) {
        found.extend(["config", "config.worktree", "commondir"].map(|name| folder.join(name)));
        self.list_hooks(&folder.join("hooks"), found);
        for inner in ["worktrees", "modules"] {
            self.list_git_folders_in(&folder.join(inner), found);
        }
        // A linked worktree takes its hooks and config from the main git folder.
        let shared = folder.parent().filter(|it| it.ends_with("worktrees")).and_then(Path::parent);
        if let Some(shared) = shared.filter(|it| !found.contains(&it.join("config"))) {
            self.list_git_folder(shared, found);
        }
    }

    /// Lists the git folders at any depth under `parent`, since a submodule's name may contain
    /// slashes.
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
        if !self.is_writable_by_commands(folder) {
            return;
        }
        found.push(folder.into());
        // Husky's hooks, in `.husky/_`, run the scripts of the same name one folder up.
        let scripts = folder.parent().filter(|_| folder.ends_with(".husky/_"));
        let walk = WalkDir::new(scripts.unwrap_or(folder)).min_depth(1).into_iter();
        let walk = walk
            .filter_entry(|it| it.file_name() != "node_modules" && it.file_name() != "__pycache__");
        // Hooks often write logs and data into their own folder. Those files are not guarded.
        let is_data = |it: &PathBuf| {
            it.extension()
                .is_some_and(|end| ["sample", "log", "jsonl", "txt"].iter().any(|it| end == *it))
        };
        found.extend(
            walk.flatten().take(MAX_HOOKS).map(DirEntry::into_path).filter(|it| !is_data(it)),
        );
    }
}

/// The paths in `folder` of those `names` whose first component is the folder's name.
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

/// The git folder that `dot_git` is or points to. It may be a folder, a link or a `gitdir:` file.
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
