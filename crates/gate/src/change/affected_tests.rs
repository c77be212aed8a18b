//! Finds the tests that the patch's test edits can affect. Only those need to run in `held` and
//! `red`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use proofmark_repo::Repository;

use super::classify::{FileClassifier, is_test_module};
use crate::detect::TreeIndex;
use crate::ecosystems::{self, package_of};
use crate::{Evidence, FileClass, Result, TestScope};

/// The changed test files, and the test files that mention them. If a fixture or runner config is
/// among those, all tests are affected, since any test may depend on it.
pub fn affected_tests(repository: &Repository, evidence: &Evidence) -> Result<TestScope> {
    let (store, classifier) = (repository.store(), FileClassifier::new(&evidence.plan)?);
    let changed = evidence.change.files.iter().filter(|file| file.side.has_tests());
    let mut newly: Vec<PathBuf> = changed.map(|file| PathBuf::from(&file.path)).collect();
    let mut affected = BTreeSet::new();
    if !newly.iter().all(|path| is_test_module(path)) {
        let tree = TreeIndex::new(repository, &evidence.trees.candidate)?;
        newly.retain(|path| {
            let roots = ecosystems::of_file(path).and_then(|it| it.test_roots(&tree, path));
            roots.map(|roots| affected.extend(roots)).is_none()
        });
    }
    while !newly.is_empty() {
        if !newly.iter().all(|path| is_test_module(path)) {
            return Ok(TestScope::All);
        }
        let names: Vec<_> = newly.iter().flat_map(|path| import_names(path)).collect();
        let kinds: BTreeSet<_> = newly.iter().filter_map(|path| path.extension()).collect();
        let folders: Vec<_> = newly.iter().map(|path| top_folder(path)).collect();
        let mut naming = store.files_mentioning(&evidence.trees.candidate, &names, &folders)?;
        if kinds.contains(OsStr::new("py")) {
            let words = Vec::from_iter(names.iter().map(String::as_str));
            let mut lines = store.lines_mentioning(&evidence.trees.candidate, &words, &["py"])?;
            lines.retain(|(_, _, line)| words.iter().any(|name| may_load(line, name)));
            naming.retain(|path| {
                path.extension().is_none_or(|it| it != "py") || lines.iter().any(|it| it.0 == *path)
            });
        }
        for folder in newly.iter().filter_map(|path| app_of(path)) {
            let relative = [".tests import", "import tests"].map(String::from);
            naming.extend(store.files_mentioning(
                &evidence.trees.candidate,
                &relative,
                &[folder.into()],
            )?);
        }
        naming.retain(|path| path.extension().is_some_and(|kind| kinds.contains(kind)));
        affected.extend(newly);
        naming.retain(|path| classifier.of(path) == FileClass::Tests && !affected.contains(path));
        newly = naming;
    }
    // Go compiles a package's test files together.
    let packages: BTreeSet<PathBuf> =
        affected.iter().filter_map(|it| Some(package_of(it)?.into())).collect();
    if !packages.is_empty() {
        let is_sibling = |it: &PathBuf| {
            is_test_module(it) && package_of(it).is_some_and(|it| packages.contains(it))
        };
        affected.extend(store.files(&evidence.trees.candidate)?.into_iter().filter(is_sibling));
    }
    Ok(TestScope::Files(affected.iter().map(|path| path.to_string_lossy().into_owned()).collect()))
}

/// Whether a line of Python may load the module `name`. Methods and variables often have the name
/// of some test module, such as `test_data`.
fn may_load(line: &str, name: &str) -> bool {
    let line = line.trim();
    let Some((before, after)) = line.split_once(name) else { return false };
    let is_listed = before.is_empty()
        && (after.is_empty() || after.starts_with(',') || after.starts_with(" as "));
    let is_in_string = before.contains(['"', '\'']) && before.ends_with(['"', '\'', '.', '/']);
    line.contains("import") || is_listed || is_in_string
}

/// The words by which a file anywhere may import `path`.
fn import_names(path: &Path) -> Vec<String> {
    match app_of(path).and_then(Path::file_name).map(|it| it.to_string_lossy()) {
        Some(app) => vec![format!("{app}.tests"), format!("{app} import")],
        None => Vec::from_iter(path.file_stem().map(|it| it.to_string_lossy().into_owned())),
    }
}

/// The folder of a `tests.py`, as each Django app has. Most files mention the word `tests`, so that
/// says nothing about who imports it.
fn app_of(path: &Path) -> Option<&Path> {
    path.parent().filter(|it| path.ends_with("tests.py") && it.file_name().is_some())
}

fn top_folder(path: &Path) -> PathBuf {
    path.parent().and_then(|parent| parent.iter().next()).map_or(".".into(), PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_line_loads_a_module_by_an_import_or_a_string() {
        for (line, expected) in [
            ("from .test_data import ROWS", true),
            ("    test_data,", true),
            ("URLS = 'shop.test_data'", true),
            ("run(['python', 'test_data.py'])", true),
            ("def test_data(self):", false),
            ("test_data = self.test_data", false),
            ("\"\"\"Models for test_data.py\"\"\"", false),
        ] {
            assert_eq!(may_load(line, "test_data"), expected, "{line}");
        }
    }
}
