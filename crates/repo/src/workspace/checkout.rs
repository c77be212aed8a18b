//! A private copy of a tree, for `mount` and `copy` isolation.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::{FileMask, Mount, SandboxLayout, SandboxPurpose};
use walkdir::WalkDir;

use super::pool::PooledFolder;
use super::{BuildLayer, Isolation, Workspaces, private_git};
use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::work_tree::WorkTree;
use crate::{IgnoredKind, IgnoredPath, Result, TreeId};

/// Roughly how many ignored entries can be examined in the time that it takes to touch one source
/// file.
const ENTRIES_PER_TOUCH: usize = 5;

/// A tree checked out in a pooled folder.
pub struct Checkout<'a> {
    pub work_tree: WorkTree<'a>,
    /// The ignored paths that were copied or mounted from the user's folder.
    included: Vec<PathBuf>,
    /// Whether the tree has `.pyc` files, which may have been compiled from other source.
    pub has_bytecode: bool,
}

impl<'a> Checkout<'a> {
    /// Checks out `tree` in the pooled folder, adds the `included` ignored paths, and updates
    /// `layout` to match.
    pub fn create(
        workspaces: &Workspaces<'a>,
        pooled: &PooledFolder,
        tree: &TreeId,
        included: Vec<&IgnoredPath>,
        build_layers: &[BuildLayer],
        layout: &mut SandboxLayout,
    ) -> Result<Self> {
        let repository = workspaces.repository;
        // A workspace gets a tree's exact bytes, so the user's conversion to CRLF is turned off.
        let mut config = workspaces.git_state.filters.clone();
        config.extend(workspaces.git_state.converts_to_crlf.then(|| "core.autocrlf=input".into()));
        let work_tree =
            WorkTree { repository, folder: pooled.tree(), index: pooled.index(), config };
        let paths = included.iter().map(|entry| entry.path.clone()).collect();
        let mut this = Self { work_tree, included: paths, has_bytecode: false };
        let tracked = this.reset(pooled, tree).or_else(|_| {
            // The last workspace or a crash left something that git cannot reset. Start from an
            // empty folder.
            [pooled.tree(), pooled.index()].iter().try_for_each(|it| filesystem::remove(it))?;
            this.work_tree.unlock()?;
            this.reset(pooled, tree)
        })?;

        this.has_bytecode =
            tracked.iter().any(|path| path.extension().is_some_and(|it| it == "pyc"));
        layout.files = pooled.tree();
        if workspaces.isolation == Isolation::Copy {
            (layout.root, layout.cwd) = (pooled.tree(), pooled.tree());
            relocate_variables(repository.root(), layout);
            pooled.link_neighbours(repository.root(), layout)?;
        }
        let taken: HashSet<&Path> = tracked.iter().flat_map(|path| path.ancestors()).collect();
        for entry in &included {
            this.include_ignored(workspaces, entry, &taken, layout)?;
        }
        if layout.purpose == SandboxPurpose::Agent {
            this.mask_secrets(workspaces.host.masks())?;
        }
        filesystem::create_missing_folders(&pooled.tree(), &workspaces.empty_folders)?;
        for submodule in workspaces.submodules.iter().filter(|path| tracked.contains(path)) {
            let mirror = CopyOptions { relocate: None, skip: &[".git"], is_lenient: true };
            mirror.copy(&repository.root().join(submodule), &pooled.tree().join(submodule))?;
        }
        build_layers.iter().try_for_each(|layer| layer.mount(layout))?;
        let has_unseen_output =
            has_outside_target() || build_layers.iter().any(BuildLayer::goes_by_time);
        let newest = match has_unseen_output {
            true => Some(SystemTime::now()),
            false => this.newest_output(tracked.len(), &included, layout),
        };
        newest.iter().try_for_each(|newest| this.make_sources_newer_than(*newest, &tracked))?;
        private_git::create_for_checkout(workspaces, tree, pooled, layout)?;
        Ok(this)
    }

    /// Resets the folder to `tree`, and deletes all other files except the included ignored paths,
    /// whose copies may still be current. Returns the tree's paths.
    fn reset(&self, pooled: &PooledFolder, tree: &TreeId) -> Result<Vec<PathBuf>> {
        let folder = &self.work_tree.folder;
        fs::create_dir_all(folder).at(folder)?;
        filesystem::remove(&folder.join(".git"))?;
        self.work_tree.reset(tree).run()?;
        let kept: HashSet<_> = self.included.iter().collect();
        let untracked =
            self.work_tree.git().args(["ls-files", "-z", "-o", "--directory"]).paths()?;
        let leftovers = untracked.iter().filter(|path| !kept.contains(path));
        pooled.discard(leftovers.map(|leftover| folder.join(leftover.components().as_path())))?;
        self.work_tree.git().args(["ls-files", "-z"]).paths()
    }

    /// Makes one of the user's ignored paths available in the checkout, by an overlay, a link or a
    /// copy.
    fn include_ignored(
        &self,
        workspaces: &Workspaces,
        entry: &IgnoredPath,
        taken: &HashSet<&Path>,
        layout: &mut SandboxLayout,
    ) -> Result<()> {
        let (repository, folder) = (workspaces.repository, &self.work_tree.folder);
        if taken.contains(entry.path.as_path()) || filesystem::is_obstructed(folder, &entry.path) {
            return Ok(());
        }
        let (source, copy) = (repository.root().join(&entry.path), folder.join(&entry.path));
        if workspaces.isolation == Isolation::Mount && entry.is_large_folder(repository) {
            filesystem::remove(&copy)?;
            fs::create_dir_all(&copy).at(&copy)?;
            layout.mounts.push(Mount::Overlay {
                sources: vec![source.clone()],
                target: source,
                store: None,
            });
            return Ok(());
        }
        if source.is_symlink()
            && let Ok(outside) = source.canonicalize()
            && !outside.starts_with(repository.root())
        {
            // A relative link out of the repository would lead nowhere from a copy.
            filesystem::remove(&copy)?;
            filesystem::make_parent(&copy)?;
            return std::os::unix::fs::symlink(outside, &copy).at(copy);
        }
        let relocate = Some((repository.root(), layout.root.as_path()));
        let is_trusted = entry.kind == IgnoredKind::Dependencies;
        let skip: &[&str] = if is_trusted { &[] } else { &["__pycache__"] };
        CopyOptions { relocate, skip, is_lenient: true }.copy(&source, &copy)?;
        // Build output may name the source by absolute paths. Cargo's folder is skipped: its paths
        // are relative, and it is too large to read.
        let is_output = [IgnoredKind::Unknown, IgnoredKind::BuildCache].contains(&entry.kind);
        if workspaces.isolation == Isolation::Copy
            && is_output
            && !source.join(".rustc_info.json").exists()
        {
            relocate_text_files(&copy, repository.root(), &layout.root)?;
        }
        Ok(())
    }

    /// Replaces each copied ignored file that an agent may not read with its placeholder.
    fn mask_secrets(&self, masks: &[FileMask]) -> Result<()> {
        let WorkTree { repository, folder, .. } = &self.work_tree;
        for mask in masks {
            let Ok(path) = mask.path.strip_prefix(repository.root()) else { continue };
            let (is_included, copy) =
                (self.included.iter().any(|it| path.starts_with(it)), folder.join(path));
            if is_included && copy.is_file() && !filesystem::is_obstructed(folder, path) {
                filesystem::remove(&copy)?;
                filesystem::write(&copy, &mask.content)?;
            }
        }
        Ok(())
    }

    /// When the ignored build output was last written, for a tree of `files` files.
    fn newest_output(
        &self,
        files: usize,
        included: &[&IgnoredPath],
        layout: &SandboxLayout,
    ) -> Option<SystemTime> {
        let WorkTree { repository, folder, .. } = &self.work_tree;
        let built = [IgnoredKind::BuildCache, IgnoredKind::Unknown];
        let outputs = included.iter().filter(|entry| built.contains(&entry.kind)).map(|entry| {
            let users = repository.root().join(&entry.path);
            let is_overlay =
                |it: &Mount| matches!(it, Mount::Overlay { target, .. } if *target == users);
            if layout.mounts.iter().any(is_overlay) { users } else { folder.join(&entry.path) }
        });
        newest_within(outputs, ENTRIES_PER_TOUCH * files)
    }

    /// Makes every source file newer than the `newest` build output. Cargo and Make treat newer
    /// output as current, whichever source it was built from. A file that is already newer is left
    /// alone, because git has to reread each touched file.
    fn make_sources_newer_than(&self, newest: SystemTime, tracked: &[PathBuf]) -> Result<()> {
        let folder = &self.work_tree.folder;
        let is_newer = |file: &PathBuf| {
            file.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time > newest)
        };
        let older = tracked.iter().map(|path| folder.join(path)).filter(|file| !is_newer(file));
        if older.map(|file| filesystem::touch(&file)).count() > 0 {
            self.work_tree.git().args(["update-index", "-q", "--refresh"]).found()?;
        }
        Ok(())
    }

    pub fn snapshot(&self) -> Result<TreeId> {
        self.work_tree.snapshot(&self.included)
    }
}

/// The latest modification time under `outputs`, or the current time if they have more than `most`
/// entries.
fn newest_within(outputs: impl Iterator<Item = PathBuf>, most: usize) -> Option<SystemTime> {
    let mut entries = outputs.flat_map(WalkDir::new).flatten();
    let times = entries.by_ref().take(most).flat_map(|it| fs::metadata(it.path())?.modified());
    times.max().max(entries.next().map(|_| SystemTime::now()))
}

fn has_outside_target() -> bool {
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// Rewrites the path `from` to `to` in the text files under `folder`. A build folder such as
/// CMake's names the source by its absolute path, and would otherwise keep building the user's own
/// tree.
fn relocate_text_files(folder: &Path, from: &Path, to: &Path) -> Result<()> {
    const MAX_BYTES: u64 = 16 << 20;
    let workspace = to.to_string_lossy();
    for entry in WalkDir::new(folder).follow_root_links(false).into_iter().flatten() {
        let Some(metadata) =
            entry.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_BYTES)
        else {
            continue;
        };
        let Ok(text) = fs::read_to_string(entry.path()) else { continue };
        // A copy that is kept from an earlier trial already names the workspace.
        let parts = text.split(&*workspace).map(|part| relocate(part, from, to));
        let moved = parts.collect::<Vec<_>>().join(&workspace);
        if moved != text && !text.contains('\0') {
            let rewrite = || {
                fs::remove_file(entry.path())?;
                fs::write(entry.path(), moved)?;
                fs::set_permissions(entry.path(), metadata.permissions())?;
                fs::File::open(entry.path())?.set_modified(metadata.modified()?)
            };
            rewrite().at(entry.path())?;
        }
    }
    Ok(())
}

/// Rewrites the repository's path to the copy's in `PATH`, `VIRTUAL_ENV` and every other variable
/// except `HOME`.
fn relocate_variables(repository: &Path, layout: &mut SandboxLayout) {
    for (name, value) in std::env::vars_os() {
        let Some(text) = value.to_str().filter(|_| name != "HOME") else { continue };
        let moved = relocate(text, repository, &layout.root);
        if moved != text {
            layout.env.push((name, moved.into()));
        }
    }
}

/// Replaces `from` wherever it stands as a whole path or the start of one.
pub fn relocate(text: &str, from: &Path, to: &Path) -> String {
    let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
    let in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let mut moved = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(&*from) {
        let end = start + from.len();
        if !text[..start].ends_with(in_name) && !text[end..].starts_with(in_name) {
            moved.extend([&text[done..start], &to]);
            done = end;
        }
    }
    moved + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_relocated() {
        let moved = relocate("/app/bin:/apple:/srv/app:/app", "/app".as_ref(), "/copy".as_ref());
        assert_eq!(moved, "/copy/bin:/apple:/srv/app:/copy");
    }
}
