//! A private copy of a tree, for `mount` and `copy` isolation.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::{Layout, Mask, Mount, Occupant};
use walkdir::WalkDir;

use super::slot::Slot;
use super::{Isolation, Workspaces, private_git};
use crate::error::At;
use crate::folders::{self, Mirror};
use crate::work_tree::WorkTree;
use crate::{Ignored, IgnoredKind, Result, TreeId};

/// About how many ignored entries can be looked at for the cost of touching one source file.
const ENTRIES_A_TOUCH: usize = 5;

pub struct Checkout<'a> {
    pub work_tree: WorkTree<'a>,
    carried: Vec<PathBuf>,
    /// Whether the tree itself holds Python bytecode, which may be of other source.
    pub has_bytecode: bool,
}

impl<'a> Checkout<'a> {
    /// Fills the slot with `tree` and the `carried` ignored entries, and says so in `layout`.
    pub fn lay(
        workspaces: &Workspaces<'a>,
        slot: &Slot,
        tree: &TreeId,
        carried: Vec<&Ignored>,
        layout: &mut Layout,
    ) -> Result<Self> {
        let repository = workspaces.repository;
        // A workspace holds a tree's own bytes, not the user's choice of line endings.
        let mut config = workspaces.history.filters.clone();
        config.extend(workspaces.history.converts_to_crlf.then(|| "core.autocrlf=input".into()));
        let work_tree = WorkTree { repository, folder: slot.tree(), index: slot.index(), config };
        let paths = carried.iter().map(|entry| entry.path.clone()).collect();
        let mut this = Self { work_tree, carried: paths, has_bytecode: false };
        let tracked = this.reset(slot, tree).or_else(|_| {
            // Whatever the last occupant or a crash left, start again from nothing.
            [slot.tree(), slot.index()].iter().try_for_each(|it| folders::remove(it))?;
            this.work_tree.unlock()?;
            this.reset(slot, tree)
        })?;

        this.has_bytecode =
            tracked.iter().any(|path| path.extension().is_some_and(|it| it == "pyc"));
        layout.files = slot.tree();
        if workspaces.isolation == Isolation::Copy {
            (layout.root, layout.cwd) = (slot.tree(), slot.tree());
            relocate_variables(repository.root(), layout);
            slot.link_neighbours(repository.root(), layout)?;
        }
        let taken: HashSet<&Path> = tracked.iter().flat_map(|path| path.ancestors()).collect();
        for entry in &carried {
            this.carry(workspaces, entry, &taken, layout)?;
        }
        if layout.occupant == Occupant::Agent {
            this.mask_secrets(workspaces.host.masks())?;
        }
        folders::make_empty(&slot.tree(), &workspaces.empty_folders)?;
        for submodule in workspaces.submodules.iter().filter(|path| tracked.contains(path)) {
            let mirror = Mirror { relocate: None, skip: &[".git"], is_lenient: true };
            mirror.copy(&repository.root().join(submodule), &slot.tree().join(submodule))?;
        }
        this.outdate_output(&tracked, &carried, layout)?;
        private_git::inside(workspaces, tree, slot, layout)?;
        Ok(this)
    }

    /// Leaves exactly the tree's files, and carried entries that may still be current.
    /// Returns the tree's paths.
    fn reset(&self, slot: &Slot, tree: &TreeId) -> Result<Vec<PathBuf>> {
        let folder = &self.work_tree.folder;
        fs::create_dir_all(folder).at(folder)?;
        folders::remove(&folder.join(".git"))?;
        self.work_tree.reset(tree).run()?;
        let kept: HashSet<_> = self.carried.iter().collect();
        let untracked =
            self.work_tree.git().args(["ls-files", "-z", "-o", "--directory"]).paths()?;
        let strays = untracked.iter().filter(|path| !kept.contains(path));
        slot.discard(strays.map(|stray| folder.join(stray.components().as_path())))?;
        self.work_tree.git().args(["ls-files", "-z"]).paths()
    }

    fn carry(
        &self,
        workspaces: &Workspaces,
        entry: &Ignored,
        taken: &HashSet<&Path>,
        layout: &mut Layout,
    ) -> Result<()> {
        let (repository, folder) = (workspaces.repository, &self.work_tree.folder);
        if taken.contains(entry.path.as_path()) || folders::is_obstructed(folder, &entry.path) {
            return Ok(());
        }
        let (source, copy) = (repository.root().join(&entry.path), folder.join(&entry.path));
        if workspaces.isolation == Isolation::Mount && entry.is_large_folder(repository) {
            folders::remove(&copy)?;
            fs::create_dir_all(&copy).at(&copy)?;
            layout.mounts.push(Mount::Layer { target: source.clone(), source });
            return Ok(());
        }
        if source.is_symlink()
            && let Ok(outside) = source.canonicalize()
            && !outside.starts_with(repository.root())
        {
            // A relative link out of the repository would lead nowhere from a copy.
            folders::remove(&copy)?;
            folders::make_parent(&copy)?;
            return std::os::unix::fs::symlink(outside, &copy).at(copy);
        }
        let relocate = Some((repository.root(), layout.root.as_path()));
        let is_trusted = entry.kind == IgnoredKind::Dependencies;
        let skip: &[&str] = if is_trusted { &[] } else { &["__pycache__"] };
        Mirror { relocate, skip, is_lenient: true }.copy(&source, &copy)?;
        // Cargo's own paths are relative, and its folder is too large to read.
        let is_output = [IgnoredKind::Unknown, IgnoredKind::BuildCache].contains(&entry.kind);
        if workspaces.isolation == Isolation::Copy
            && is_output
            && !source.join(".rustc_info.json").exists()
        {
            relocate_text_files(&copy, repository.root(), &layout.root)?;
        }
        Ok(())
    }

    /// Puts its stand-in in the place of each carried file that an agent may not read.
    fn mask_secrets(&self, masks: &[Mask]) -> Result<()> {
        let WorkTree { repository, folder, .. } = &self.work_tree;
        for mask in masks {
            let Ok(path) = mask.path.strip_prefix(repository.root()) else { continue };
            let (is_carried, copy) =
                (self.carried.iter().any(|it| path.starts_with(it)), folder.join(path));
            if is_carried && copy.is_file() && !folders::is_obstructed(folder, path) {
                folders::remove(&copy)?;
                folders::write(&copy, &mask.content)?;
            }
        }
        Ok(())
    }

    /// Cargo and Make take output that is newer than its source as current, whatever it was built
    /// from. Git reads a touched file again, so one that is already newer is left alone.
    fn outdate_output(
        &self,
        tracked: &[PathBuf],
        carried: &[&Ignored],
        layout: &Layout,
    ) -> Result<()> {
        let WorkTree { repository, folder, .. } = &self.work_tree;
        let built = [IgnoredKind::BuildCache, IgnoredKind::Unknown];
        let outputs = carried.iter().filter(|entry| built.contains(&entry.kind)).map(|entry| {
            let users = repository.root().join(&entry.path);
            let is_layer =
                |it: &Mount| matches!(it, Mount::Layer { source, .. } if *source == users);
            if layout.mounts.iter().any(is_layer) { users } else { folder.join(&entry.path) }
        });
        let newest = match has_outside_target() {
            true => Some(SystemTime::now()),
            false => newest_within(outputs, ENTRIES_A_TOUCH * tracked.len()),
        };
        let Some(newest) = newest else { return Ok(()) };
        let is_newer = |file: &PathBuf| {
            file.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time > newest)
        };
        let older = tracked.iter().map(|path| folder.join(path)).filter(|file| !is_newer(file));
        if older.map(|file| folders::touch(&file)).count() > 0 {
            self.work_tree.git().args(["update-index", "-q", "--refresh"]).found()?;
        }
        Ok(())
    }

    pub fn snapshot(&self) -> Result<TreeId> {
        self.work_tree.snapshot(&self.carried)
    }
}

/// When the last of `outputs` was modified. Now, if they hold more than `most` entries.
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

/// A build folder such as CMake's names the source by its absolute path, and so would go on
/// building the user's own tree.
fn relocate_text_files(folder: &Path, from: &Path, to: &Path) -> Result<()> {
    const LARGEST: u64 = 16 << 20;
    let workspace = to.to_string_lossy();
    for entry in WalkDir::new(folder).follow_root_links(false).into_iter().flatten() {
        let Some(metadata) = entry.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST)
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

/// Aims `PATH`, `VIRTUAL_ENV` and their like at the copy.
fn relocate_variables(repository: &Path, layout: &mut Layout) {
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
