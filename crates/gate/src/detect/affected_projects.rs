//! Works out which projects of a monorepo a change can affect.
//!
//! One project depends on another if any of its files mentions one of the other's names. That errs
//! towards running a project's tests, and needs no knowledge of a language's imports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::TreeIndex;
use crate::change::{is_docs, is_manifest};
use crate::text::pattern;
use crate::{Result, syntax};

/// Those of the `projects` folders whose tests may depend on the paths that `changed` from `base`
/// to `tree`.
pub fn find<'p>(
    base: &TreeIndex,
    tree: &TreeIndex,
    projects: &BTreeSet<&'p Path>,
    changed: &[PathBuf],
) -> Result<BTreeSet<&'p Path>> {
    let mut affected = BTreeSet::new();
    let (mut names, mut touched) = (BTreeSet::new(), BTreeSet::new());
    for path in changed {
        let owners = Vec::from_iter(projects.iter().copied().filter(|it| path.starts_with(it)));
        let nearest = owners.last().copied();
        if is_docs(path) {
            // A project's tests may run the examples in its own documents, or in one that they name.
            affected.extend(nearest);
            names.extend(path.file_name().map(|it| it.to_string_lossy().into_owned()));
            continue;
        }
        affected.extend(owners);
        // A file outside every project, or the settings of an outer one, may be shared by all below.
        let shared_in = nearest.unwrap_or(Path::new(""));
        if nearest.is_none() || !syntax::is_code(path) {
            affected.extend(projects.iter().filter(|it| it.starts_with(shared_in)));
        }
        touched.insert(shared_in);
    }
    for folder in touched {
        // Other projects may still use a name that the change removes.
        names.extend(names_of(base, folder)?.into_iter().chain(names_of(tree, folder)?));
    }
    while !names.is_empty() && affected.len() < projects.len() {
        let others = Vec::from_iter(projects.difference(&affected).copied());
        let folders = Vec::from_iter(others.iter().map(|it| Path::new(".").join(it)));
        let words = Vec::from_iter(std::mem::take(&mut names));
        let mentioning = tree.repository.store().files_mentioning(tree.tree, &words, &folders)?;
        for project in others {
            if mentioning.iter().any(|it| it.starts_with(project) && !is_docs(it)) {
                affected.insert(project);
                names.extend(names_of(tree, project)?);
            }
        }
    }
    Ok(affected)
}

/// The names by which other projects may refer to the one in `folder`: the folder's, those in its
/// manifests, and those of its importable top-level modules.
fn names_of(tree: &TreeIndex, folder: &Path) -> Result<BTreeSet<String>> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:\bname"?\s*[=:]\s*["']?|^module\s+|<artifactId>)([\w@./-]+)"#)
    });
    const GENERIC: [&str; 12] = [
        "src", "lib", "test", "tests", "spec", "conftest", "setup", "index", "main", "internal",
        "cmd", "pkg",
    ];
    let mut names =
        BTreeSet::from_iter(folder.file_name().map(|it| it.to_string_lossy().into_owned()));
    for file in tree.files_in(folder) {
        if file.iter().count() == 1 && is_manifest(file) {
            let text = tree.read(&folder.join(file))?;
            names.extend(
                DECLARED
                    .captures(&text)
                    .into_iter()
                    .flat_map(|it| [it[1].to_owned(), it[1].replace('-', "_")]),
            );
        } else if syntax::is_code(file) && !crate::change::is_test_module(file) {
            let inside =
                ["src", "lib"].iter().find_map(|it| file.strip_prefix(it).ok()).unwrap_or(file);
            let top = inside.iter().next().and_then(|it| Path::new(it).file_stem()?.to_str());
            names.extend(top.filter(|it| !GENERIC.contains(it)).map(String::from));
        }
    }
    Ok(names)
}
