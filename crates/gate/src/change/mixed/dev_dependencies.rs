//! Gives `held` and `red` the files of development dependencies that old or new tests need.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use globset::GlobSet;
use proofmark_repo::{ObjectStore, TreeId};

use crate::change::classify::builtin_globs;
use crate::change::is_manifest;
use crate::change::trial_file::TrialFile;
use crate::{FileClass, Result};

static REQUIREMENTS: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "{requirements[-_]{dev,test}*.txt,{dev,test}*[-_]requirements.txt}",
        "**/requirements/{dev,test}*.txt",
    ])
});

static LOCKFILES: LazyLock<GlobSet> =
    LazyLock::new(|| builtin_globs(&["{*.lock,package-lock.json,pnpm-lock.yaml}"]));

/// Shares requirements files, lockfiles and added or removed local packages between both trees.
/// `folders` are the folders of development dependencies inside the repository.
pub fn share(
    store: &ObjectStore,
    [base, candidate]: [&TreeId; 2],
    folders: &[PathBuf],
    files: &mut [TrialFile],
) -> Result<()> {
    let mut came_or_went = Vec::new();
    for folder in folders.iter().filter_map(|folder| within_repository(folder)) {
        if store.entry(base, &folder)?.is_none() || store.entry(candidate, &folder)?.is_none() {
            came_or_went.push(folder);
        }
    }
    for file in files.iter_mut() {
        let is_dependency = came_or_went.iter().any(|folder| file.path.starts_with(folder));
        if is_dependency || REQUIREMENTS.is_match(&file.path) {
            file.share();
        }
    }
    // A lockfile cannot be split, so it is shared only if every changed manifest changed for tests
    // alone.
    let (lockfiles, manifests): (Vec<_>, Vec<_>) = files
        .iter_mut()
        .filter(|file| is_manifest(&file.path))
        .partition(|file| LOCKFILES.is_match(&file.path));
    if manifests.iter().all(|file| file.side == FileClass::Tests)
        && manifests.iter().any(|file| file.held != file.old)
    {
        lockfiles.into_iter().for_each(TrialFile::share);
    }
    Ok(())
}

fn within_repository(path: &Path) -> Option<PathBuf> {
    let mut folder = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => folder.push(name),
            Component::ParentDir if folder.pop() => {}
            Component::CurDir => {}
            _ => return None,
        }
    }
    folder.file_name().is_some().then_some(folder)
}
