//! Follows `mod` declarations to the files that only a test build compiles.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use proofmark_repo::{ObjectStore, TreeId};
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Item, Lit};

use super::items;
use super::parse::is_for_tests;
use crate::{Result, text};

const FOLDER_OWNERS: [&str; 3] = ["mod.rs", "lib.rs", "main.rs"];

/// The folder that holds the submodules of `file`.
pub fn folder_of(file: &Path) -> PathBuf {
    match FOLDER_OWNERS.iter().any(|name| file.ends_with(name)) {
        true => file.with_file_name(""),
        false => file.with_extension(""),
    }
}

/// Those of `paths` that are inside a `#[cfg(test)]` module of `tree`.
pub fn test_files(store: &ObjectStore, tree: &TreeId, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
    let folders: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut parents: BTreeSet<PathBuf> = paths.iter().map(PathBuf::from).collect();
    for folder in folders {
        parents.extend(FOLDER_OWNERS.map(|name| folder.join(name)));
        parents.insert(folder.with_extension("rs"));
    }
    // Also search sibling files that mention the name, since any file can have a `#[path]`
    // attribute or be a crate root.
    let stems = paths.iter().filter_map(|it| Some(it.file_stem()?.to_str()?.to_owned()));
    let stems: Vec<_> = stems.filter(|it| !["mod", "lib", "main"].contains(&&**it)).collect();
    if !stems.is_empty() {
        let is_sibling = |other: &PathBuf| paths.iter().any(|it| it.parent() == other.parent());
        parents.extend(store.files_mentioning(tree, &stems, &[])?.into_iter().filter(is_sibling));
    }

    let mut modules = Vec::new();
    for parent in store.files_mentioning(tree, &["test".into()], &[])? {
        if !parents.contains(&parent) {
            continue;
        }
        let (folders, mut whole) = ((&*folder_of(&parent), &*parent.with_file_name("")), false);
        items::in_pieces(&text::read(store, tree, &parent)?, |_, file| {
            whole |= is_for_tests(&file.attrs);
            collect(&file.items, folders, whole, &mut modules);
        });
        modules.extend(whole.then_some(parent));
    }
    let is_inside = |path: &&&Path| {
        modules.iter().any(|it| **path == it || path.starts_with(it.with_extension("")))
    };
    Ok(paths.iter().filter(is_inside).map(PathBuf::from).collect())
}

/// Adds to `found` the files of the test-only modules that `items` declare. `beside` is the folder
/// that a `#[path]` is relative to, and `inside` says that `items` are already test-only.
fn collect(
    items: &[Item],
    (folder, beside): (&Path, &Path),
    inside: bool,
    found: &mut Vec<PathBuf>,
) {
    for item in items {
        let Item::Mod(module) = item else { continue };
        let inside = inside || is_for_tests(&module.attrs);
        let own = folder.join(module.ident.unraw().to_string());
        let named = module.attrs.iter().filter(|it| it.path().is_ident("path")).find_map(|it| {
            match &it.meta.require_name_value().ok()?.value {
                Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(beside.join(path.value())),
                _ => None,
            }
        });
        match &module.content {
            Some((_, items)) => collect(items, (&own, &own), inside, found),
            None if inside => found.push(named.unwrap_or(own.with_extension("rs"))),
            None => {}
        }
    }
}
