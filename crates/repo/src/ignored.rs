//! Lists and classifies the user's ignored files, which workspaces get so that builds work.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::error::PathContext;
use crate::git::{self, Git};
use crate::work_tree::WorkTree;
use crate::{ChangedPath, Error, Repository, Result, TreeId, filesystem};

/// A smaller `node_modules` or environment is likely to be a test's fixture.
const MAX_INSTALLED_FILES: usize = 200;

/// An ignored file, or a folder with nothing but ignored files.
#[derive(Clone, Debug)]
pub struct IgnoredPath {
    pub path: PathBuf,
    pub kind: IgnoredKind,
}

/// What an ignored path holds, judged by its name and by marker files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoredKind {
    /// Installed packages. They are assumed not to be built from the project's source.
    Dependencies,
    /// Local settings, logs and metadata.
    Settings,
    /// Output that its tool rebuilds when a source file is newer, such as Cargo's `target`.
    BuildCache,
    /// Anything else. It may have been built from any version of the source.
    Unknown,
    /// Bytecode and test caches, which no private workspace gets.
    Disposable,
}

pub(crate) const DISPOSABLE_FOLDERS: [&str; 6] =
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nyc_output"];

impl IgnoredPath {
    pub(crate) fn list(work_tree: &WorkTree) -> Result<Vec<Self>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = work_tree.git().args(list).paths()?;
        let all: HashSet<&Path> = listed.iter().map(PathBuf::as_path).collect();
        let ours = &work_tree.repository.excluded;
        let outermost = listed.iter().filter(|path| {
            !path.ancestors().skip(1).any(|parent| all.contains(parent))
                && !ours.iter().any(|own| path.starts_with(own) || own.starts_with(path))
        });
        let describe = |path: &PathBuf| Self {
            path: path.components().collect(),
            kind: kind(&work_tree.folder.join(path)),
        };
        Ok(outermost.map(describe).collect())
    }

    pub fn modified_since(&self, repository: &Repository, moment: SystemTime) -> bool {
        has_file_newer(&repository.root().join(&self.path), moment)
    }

    /// Whether the path may hold the user's own data, as opposed to installed packages or a build
    /// cache.
    pub(crate) fn is_irreplaceable(&self) -> bool {
        [IgnoredKind::Settings, IgnoredKind::Unknown].contains(&self.kind)
    }

    /// Whether the path is a folder so large that mounting an overlay is cheaper than copying it.
    pub(crate) fn is_large_folder(&self, repository: &Repository) -> bool {
        let path = repository.root().join(&self.path);
        let mut bytes = 0;
        let mut sizes =
            WalkDir::new(&path).into_iter().flatten().flat_map(|entry| entry.metadata());
        !path.is_symlink()
            && path.is_dir()
            && sizes.any(|file| {
                bytes += file.len().max(50_000);
                bytes > 10_000_000
            })
    }
}

/// Whether a file at or under `path` was modified at or after `moment`. Caches and `.git` do not
/// count.
pub(crate) fn has_file_newer(path: &Path, moment: SystemTime) -> bool {
    let walk = WalkDir::new(path).into_iter();
    let entries = walk.filter_entry(|it| !is_disposable(it.path()) && it.file_name() != ".git");
    let mut files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
    files.any(|file| file.metadata().is_ok_and(|it| it.modified().is_ok_and(|at| at >= moment)))
}

/// Fails if applying `changes` would delete an ignored path. Git does that silently when a new file
/// takes the place of a folder, or a new folder that of a file.
pub(crate) fn check_ignored_files_survive(
    root: &Path,
    ignored: &[PathBuf],
    changes: &[ChangedPath],
) -> Result<()> {
    let added: HashSet<_> =
        changes.iter().filter(|it| it.old.is_none()).map(|it| it.path.as_path()).collect();
    let new_folders: HashSet<_> = added.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let is_displaced = |path: &&PathBuf| {
        root.join(path).symlink_metadata().is_ok_and(|found| match found.is_dir() {
            true => added.contains(path.as_path()),
            false => new_folders.contains(path.as_path()),
        } || path.ancestors().skip(1).any(|folder| added.contains(folder)))
    };
    ignored.iter().find(is_displaced).map_or(Ok(()), |path| Err(Error::InTheWay(path.clone())))
}

/// Whether a tool can recreate `path`: it is a cache, or a folder of dependencies or build output.
pub(crate) fn is_replaceable(path: &Path) -> bool {
    const BUILT: [&str; 9] = [
        "build",
        "_build",
        "dist",
        "target",
        ".next",
        ".nuxt",
        ".turbo",
        ".parcel-cache",
        "htmlcov",
    ];
    let is_built = || BUILT.iter().any(|name| path.ends_with(name));
    is_disposable(path)
        || path.is_dir()
            && (is_built()
                || [IgnoredKind::Dependencies, IgnoredKind::BuildCache].contains(&kind(path)))
}

pub(crate) fn is_disposable(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    DISPOSABLE_FOLDERS.iter().any(|known| name == *known)
        // With Gradle's record of earlier builds, a test task may be skipped as up to date.
        || name == ".gradle"
        || name == ".coverage"
        || path.extension().is_some_and(|extension| extension == "pyc")
}

/// Whether `folder` is a `node_modules`, a virtual environment or a conda environment.
fn holds_installed_packages(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

fn kind(path: &Path) -> IgnoredKind {
    const DEPENDENCIES: [&str; 8] =
        ["vendor", ".tox", ".nox", ".eggs", ".yarn", ".pnpm-store", ".pixi", "bower_components"];
    const SETTINGS_START: [&str; 6] = [".env", ".idea", ".vscode", ".DS_Store", ".claude", ".pnp."];
    const SETTINGS_END: [&str; 6] =
        [".log", ".egg-info", ".lock", "-lock.json", ".swp", "-version"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let holds = |marker: &str| path.join(marker).exists();
    if is_disposable(path) {
        IgnoredKind::Disposable
    } else if DEPENDENCIES.contains(&&*name) || holds_installed_packages(path) {
        IgnoredKind::Dependencies
    } else if holds("CACHEDIR.TAG") || holds(".rustc_info.json") {
        IgnoredKind::BuildCache
    } else if SETTINGS_START.iter().any(|start| name.starts_with(start))
        || SETTINGS_END.iter().any(|end| name.ends_with(end))
    {
        IgnoredKind::Settings
    } else {
        IgnoredKind::Unknown
    }
}

impl Repository {
    /// Refuses a change that adds an environment which is only missing from `.gitignore`. Judging
    /// it as thousands of new source files takes many minutes, and is never what the user meant.
    pub fn refuse_installed_packages(&self, changes: &[ChangedPath]) -> Result<()> {
        let mut added_below = BTreeMap::<&Path, usize>::new();
        for change in changes.iter().filter(|it| it.old.is_none()) {
            change.path.ancestors().skip(1).for_each(|it| *added_below.entry(it).or_default() += 1);
        }
        for (folder, files) in added_below {
            if files > MAX_INSTALLED_FILES
                && folder.file_name().is_some()
                && holds_installed_packages(&self.root().join(folder))
                && !self
                    .pinned_git()
                    .args(["ls-files", "-z"])
                    .paths()?
                    .iter()
                    .any(|it| it.starts_with(folder))
            {
                let name = folder.display();
                return Err(Error::usage(
                    format!(
                        "{name} holds {files} files of installed packages, and git does not ignore it"
                    ),
                    format!(
                        "Add `{name}/` to .gitignore. If it belongs in the change, `git add` it."
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Those of `ignored` that the ignore rules of `tree` do not cover.
    pub fn not_ignored_by(&self, tree: &TreeId, ignored: &[IgnoredPath]) -> Result<Vec<PathBuf>> {
        let rules = tempfile::tempdir_in(self.state()).at(self.state())?;
        for file in self.store().files(tree)?.iter().filter(|file| file.ends_with(".gitignore")) {
            let content = self.store().read(tree, file)?.unwrap_or_default();
            filesystem::write(&rules.path().join(file), content)?;
        }
        // A trailing slash tells git that the path is a folder.
        let asked = ignored.iter().map(|entry| match self.root().join(&entry.path).is_dir() {
            true => entry.path.join(""),
            false => entry.path.clone(),
        });
        let git = Git::at(rules.path()).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", ".");
        let check = git.args(["check-ignore", "--no-index", "-z", "--stdin"]).input_paths(asked);
        let covered: HashSet<_> = git::records(&check.found()?).map(git::path).collect();
        let paths = ignored.iter().map(|entry| entry.path.clone());
        Ok(paths.filter(|path| !covered.contains(path)).collect())
    }
}
