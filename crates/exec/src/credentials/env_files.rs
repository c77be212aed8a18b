//! Finds the `.env` files that an agent could read, and masks each with a copy that has no secret
//! values.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_secrets as secrets;

use super::locations::locations;
use super::{FileMask, read};
use crate::SandboxSettings;
use crate::guard::git;
use crate::project_scan::{ProjectScan, env_files_in};

/// The most sibling folders of the project whose `.env` files are masked too.
const MAX_NEIGHBOURS: usize = 200;

/// The first line of a masked `.env` file.
const ENV_NOTICE: &str = "# Proofmark hides this file's values from agents. The checks get them.\n";

impl SandboxSettings {
    /// Masks the project's `own` `.env` files, and those of the home folder, other worktrees and
    /// sibling folders. Tracked files and test fixtures stay readable.
    pub(super) fn mask_env_files(
        &mut self,
        root: &Path,
        own: Vec<PathBuf>,
        git_folder: Option<&Path>,
    ) {
        let (tracked, unignored) = (listed(root, &own, "--cached"), listed(root, &own, "--others"));
        let mut excluded = String::new();
        for path in own.into_iter().chain(locations(".env")).chain(
            other_worktrees(root, git_folder).iter().flat_map(|it| ProjectScan::of(it).env_files),
        ) {
            let inside = path.strip_prefix(root).unwrap_or(Path::new("")).to_owned();
            let is_tracked = tracked.contains(&inside);
            let is_fixture =
                path.parent().and_then(Path::file_name).is_some_and(|it| it == "fixtures")
                    || inside.parent().is_some_and(|it| it.to_string_lossy().contains("test"));
            let Some(text) =
                read(&path).filter(|_| !(is_fixture && (is_tracked || !path.starts_with(root))))
            else {
                continue;
            };
            let has_secret = secrets::learn_env_file(&text);
            // A tracked file is not masked: git would see the mask as an edit, and the history has
            // the values anyway.
            let content = secrets::env_file_without_values(&text);
            if !is_tracked && (has_secret || content.contains("=hidden\n")) && !self.may_read(&path)
            {
                excluded.extend(
                    unignored.contains(&inside).then(|| format!("\n/{}\n", inside.display())),
                );
                self.add_mask(Some(FileMask::new(
                    path,
                    ENV_NOTICE.to_owned() + &content,
                    has_secret,
                )));
            }
        }
        // Make git ignore the masked files. It would otherwise commit a placeholder, and fail to
        // stash one.
        if let Some(file) =
            git_folder.map(|it| it.join("info/exclude")).filter(|_| !excluded.is_empty())
        {
            self.add_mask(read(&file).map(|rules| FileMask::new(file, rules + &excluded, false)));
        }
        let neighbours = root.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
        let neighbours =
            neighbours.take(MAX_NEIGHBOURS).map(|it| it.path()).filter(|it| it != root);
        for folder in neighbours.chain(root.parent().map(PathBuf::from)).collect::<Vec<_>>() {
            for file in [".env", ".env.local"]
                .map(|name| folder.join(name))
                .into_iter()
                .filter(|it| it.is_file())
            {
                self.add_mask(Some(FileMask::new(file, ENV_NOTICE.into(), false)));
            }
        }
    }
}

/// Learns the secrets of the `.env` files in `folder` that were modified at or after `moment`.
pub(crate) fn learn_saved_since(folder: &Path, moment: SystemTime) {
    let saved = env_files_in(folder)
        .filter(|it| it.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= moment));
    saved.filter_map(|file| read(&file)).for_each(|text| _ = secrets::learn_env_file(&text));
}

/// The roots of the repository's other worktrees, up to a limit.
fn other_worktrees(root: &Path, git_folder: Option<&Path>) -> Vec<PathBuf> {
    const MAX_COUNT: usize = 8;
    let Some(git_folder) = git_folder else { return Vec::new() };
    let linked = fs::read_dir(git_folder.join("worktrees")).into_iter().flatten().flatten();
    let linked =
        linked.filter_map(|it| Some(PathBuf::from(read(&it.path().join("gitdir"))?.trim_end())));
    let all = [git_folder.to_owned()].into_iter().chain(linked).filter(|it| it.ends_with(".git"));
    all.filter_map(|it| Some(it.parent()?.to_owned()))
        .filter(|it| it != root)
        .take(MAX_COUNT)
        .collect()
}

/// Those of `files` that git tracks (`which` is `--cached`), or neither tracks nor ignores
/// (`--others`). The results are relative to `root`.
fn listed(root: &Path, files: &[PathBuf], which: &str) -> Vec<PathBuf> {
    if files.is_empty() {
        return Vec::new();
    }
    let list = ["--literal-pathspecs", "ls-files", "-z", "--exclude-standard", which, "--"];
    let listed = git(root).args(list).args(files).output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| std::ffi::OsStr::from_bytes(name).into()).collect()
}
