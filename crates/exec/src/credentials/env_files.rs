//! Finds the `.env` files that an agent could read, and gives each a stand-in.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_secrets as secrets;

use super::places::places;
use super::{Mask, read};
use crate::Settings;
use crate::guard::git;
use crate::survey::{Survey, env_files_in};

/// The projects beside this one, whose `.env` is hidden too.
const MOST_NEIGHBOURS: usize = 200;

/// Heads what an agent reads in the place of a `.env` file.
const ENV_NOTICE: &str = "# Proofmark hides this file's values from agents. The checks get them.\n";

impl Settings {
    pub(super) fn mask_env_files(
        &mut self,
        root: &Path,
        own: Vec<PathBuf>,
        git_folder: Option<&Path>,
    ) {
        let (tracked, unignored) = (listed(root, &own, "--cached"), listed(root, &own, "--others"));
        let mut excluded = String::new();
        for path in own
            .into_iter()
            .chain(places(".env"))
            .chain(other_worktrees(root, git_folder).iter().flat_map(|it| Survey::of(it).env_files))
        {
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
            // Git would take a tracked one's stand-in for an edit, and has its values anyway.
            let content = secrets::env_file_without_values(&text);
            if !is_tracked && (has_secret || content.contains("=hidden\n")) && !self.may_read(&path)
            {
                excluded.extend(
                    unignored.contains(&inside).then(|| format!("\n/{}\n", inside.display())),
                );
                self.add_mask(Some(Mask::new(path, ENV_NOTICE.to_owned() + &content, has_secret)));
            }
        }
        // Git would otherwise commit a stand-in, and fail to stash one.
        if let Some(file) =
            git_folder.map(|it| it.join("info/exclude")).filter(|_| !excluded.is_empty())
        {
            self.add_mask(read(&file).map(|rules| Mask::new(file, rules + &excluded, false)));
        }
        let neighbours = root.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
        let neighbours =
            neighbours.take(MOST_NEIGHBOURS).map(|it| it.path()).filter(|it| it != root);
        for folder in neighbours.chain(root.parent().map(PathBuf::from)).collect::<Vec<_>>() {
            for file in [".env", ".env.local"]
                .map(|name| folder.join(name))
                .into_iter()
                .filter(|it| it.is_file())
            {
                self.add_mask(Some(Mask::new(file, ENV_NOTICE.into(), false)));
            }
        }
    }
}

/// Learns from the `.env` files in `folder` that were saved after `moment`, when a sandbox started.
pub(crate) fn learn_saved_since(folder: &Path, moment: SystemTime) {
    let saved = env_files_in(folder)
        .filter(|it| it.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= moment));
    saved.filter_map(|file| read(&file)).for_each(|text| _ = secrets::learn_env_file(&text));
}

fn other_worktrees(root: &Path, git_folder: Option<&Path>) -> Vec<PathBuf> {
    const MOST: usize = 8;
    let Some(git_folder) = git_folder else { return Vec::new() };
    let linked = fs::read_dir(git_folder.join("worktrees")).into_iter().flatten().flatten();
    let linked =
        linked.filter_map(|it| Some(PathBuf::from(read(&it.path().join("gitdir"))?.trim_end())));
    let all = [git_folder.to_owned()].into_iter().chain(linked).filter(|it| it.ends_with(".git"));
    all.filter_map(|it| Some(it.parent()?.to_owned())).filter(|it| it != root).take(MOST).collect()
}

/// Those of `files` that git tracks, or that it neither tracks nor ignores, from `root`.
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
