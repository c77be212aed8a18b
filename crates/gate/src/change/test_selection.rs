//! Fills in a check's `{tests}` placeholder with the test files that are related to the change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofmark_repo::ObjectStore;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::classify::{is_manifest, is_runner_config, is_test_module};
use crate::ecosystems::{self, package_of};
use crate::text::quoted;
use crate::{Check, Evidence, FileClass, Result};

const PLACEHOLDER: &str = "{tests}";

/// The test files that replace `{tests}` in one check. The selection is the same in every trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestSelection {
    /// The check's index in the plan.
    pub check: usize,
    /// The selected test files, relative to the repository's root.
    pub selected: Vec<String>,
    /// The test files that were not run. Empty if the change could not be narrowed to some of the
    /// tests.
    pub left_out: Vec<String>,
}

impl Check {
    pub(crate) fn has_placeholder(&self) -> bool {
        self.command.contains(PLACEHOLDER)
    }
}

pub fn select_tests(store: &ObjectStore, evidence: &Evidence) -> Result<Vec<TestSelection>> {
    let checks = evidence.plan.checks.iter().enumerate();
    let checks: Vec<_> = checks.filter(|(_, check)| check.has_placeholder()).collect();
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let tests_in = |tree| -> Result<BTreeSet<PathBuf>> {
        Ok(store.files(tree)?.into_iter().filter(|path| is_test_module(path)).collect())
    };
    let current = tests_in(&evidence.trees.candidate)?;
    let all = &current | &tests_in(&evidence.trees.base)?;
    let touched = touched(store, evidence, &all)?;
    let select = |(index, check): (usize, &Check)| {
        let its_own = || all.iter().filter(|path| can_run(check, path));
        let narrows = its_own().any(|path| touched.contains(path) && current.contains(path));
        let (selected, left_out): (Vec<_>, Vec<_>) =
            its_own().partition(|path| !narrows || touched.contains(*path));
        debug!(
            check = index,
            selected = selected.len(),
            left_out = left_out.len(),
            "selected test files"
        );
        let text = |paths: Vec<&PathBuf>| paths.iter().map(|it| it.display().to_string()).collect();
        TestSelection { check: index, selected: text(selected), left_out: text(left_out) }
    };
    Ok(checks.into_iter().map(select).collect())
}

/// Those of `tests` that changed, that mention a changed file, or that are named after one.
fn touched(
    store: &ObjectStore,
    evidence: &Evidence,
    tests: &BTreeSet<PathBuf>,
) -> Result<BTreeSet<PathBuf>> {
    let changed = evidence.change.files.iter().filter(|file| file.side != FileClass::Docs);
    let changed: Vec<&Path> = changed.map(|file| Path::new(&file.path)).collect();
    if changed.is_empty() || changed.iter().any(|it| is_manifest(it) || is_runner_config(it)) {
        return Ok(tests.clone());
    }
    let names: Vec<_> = changed.iter().filter_map(|path| module_name(path)).collect();
    let mut touched: BTreeSet<_> = changed.iter().map(|path| path.to_path_buf()).collect();
    if !names.is_empty() {
        for tree in [&evidence.trees.base, &evidence.trees.candidate] {
            touched.extend(store.files_mentioning(tree, &names, &[".".into()])?);
        }
    }
    let packages: BTreeSet<_> = touched.iter().filter_map(|it| package_of(it)).collect();
    let is_named_after = |test: &Path| {
        let words = format!("_{}_", test.file_stem().unwrap_or_default().display())
            .replace(['.', '-'], "_");
        names.iter().any(|name| words.contains(&format!("_{}_", name.replace(['.', '-'], "_"))))
    };
    let is_touched = |test: &&PathBuf| match package_of(test) {
        Some(package) => packages.contains(package),
        None => touched.contains(*test) || is_named_after(test),
    };
    Ok(tests.iter().filter(is_touched).cloned().collect())
}

/// The name by which other code imports the file.
pub fn module_name(path: &Path) -> Option<String> {
    let stem = path.file_stem()?;
    let index = ecosystems::of_file(path).and_then(|it| it.conventions().index_file);
    let stands_for_folder = package_of(path).is_some() || index.is_some_and(|it| stem == it);
    let folder = path.parent()?.file_name().filter(|_| stands_for_folder);
    Some(folder.unwrap_or(stem).to_string_lossy().into_owned())
}

fn can_run(check: &Check, test: &Path) -> bool {
    let words: Vec<_> = check.command.split(|letter: char| !letter.is_alphabetic()).collect();
    let named = ecosystems::languages()
        .filter(|it| it.programs.iter().chain(it.runners).any(|it| words.contains(it)));
    let extensions: Vec<_> = named.flat_map(|it| it.extensions).collect();
    test.starts_with(&check.folder)
        && (extensions.is_empty()
            || extensions.iter().any(|it| test.extension() == Some(it.as_ref())))
}

impl TestSelection {
    /// The check's command for a tree with these `files`. `None` if the tree has none of the
    /// selected tests, because a runner that is given no files would run all tests.
    pub(crate) fn fill_in(&self, check: &Check, files: &[PathBuf]) -> Option<String> {
        let selected: BTreeSet<&Path> = self.selected.iter().map(Path::new).collect();
        let present = files.iter().filter(|file| selected.contains(file.as_path()));
        let argument = |file: &Path| {
            let file = file.strip_prefix(&check.folder).unwrap_or(file);
            match (package_of(file), file.to_string_lossy()) {
                (Some(package), _) => quoted(&format!("./{}", package.display())),
                (None, name) if name.starts_with('-') => quoted(&format!("./{name}")),
                (None, name) => quoted(&name),
            }
        };
        let arguments: Vec<_> =
            present.map(|file| argument(file)).collect::<BTreeSet<_>>().into_iter().collect();
        (selected.is_empty() || !arguments.is_empty())
            .then(|| check.command.replace(PLACEHOLDER, &arguments.join(" ")))
    }
}
