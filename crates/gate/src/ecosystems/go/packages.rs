//! Lists the Go packages that a command names, and finds the file of each of their tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use serde::Deserialize;

use crate::runners::shim::ResultRecorder;
use crate::text::pattern;
use crate::{TestId, TestScope};

static TEST_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*) *\("));

/// A Go package and its top-level tests.
pub struct GoPackage {
    pub import_path: String,
    pub dir: PathBuf,
    /// The package's folder, relative to the repository's root. The label of each of its tests
    /// starts with this.
    pub folder: String,
    pub exists: bool,
    pub has_test_main: bool,
    /// The file name of each top-level test, by the test's name.
    pub tests: BTreeMap<String, String>,
}

/// One package in the output of `go list -json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedPackage {
    import_path: String,
    dir: PathBuf,
    go_files: Vec<String>,
    test_go_files: Vec<String>,
    x_test_go_files: Vec<String>,
}

/// Lists the packages in `listing`, the output of `go list -json`.
pub fn list(listing: &str, recorder: &ResultRecorder) -> io::Result<Vec<GoPackage>> {
    let mut packages = Vec::new();
    for listed in serde_json::Deserializer::from_str(listing).into_iter() {
        let ListedPackage { import_path, dir, go_files, test_go_files, x_test_go_files } = listed?;
        let test_files = [test_go_files, x_test_go_files].concat();
        let mut tests = BTreeMap::new();
        for file in &test_files {
            let source = String::from_utf8_lossy(&fs::read(dir.join(file))?).into_owned();
            let names = TEST_FUNCTION.captures_iter(&source);
            tests.extend(names.map(|it| (it[1].to_owned(), file.clone())));
        }
        let has_test_main = tests.remove("TestMain").is_some();
        let exists = !(go_files.is_empty() && test_files.is_empty());
        let folder = if dir.is_dir() { recorder.relative(&dir) } else { import_path.clone() };
        packages.push(GoPackage { import_path, dir, folder, exists, has_test_main, tests });
    }
    Ok(packages)
}

impl GoPackage {
    /// Whether the command named individual `.go` files instead of a package.
    pub fn is_loose_files(&self) -> bool {
        self.import_path == "command-line-arguments"
    }

    pub fn path_of(&self, file_name: &str) -> String {
        format!("{}/{file_name}", self.folder).trim_start_matches("./").to_owned()
    }

    /// Whether the package defines `test`. Go's events also include the tests of any `go test` that
    /// a test runs.
    pub fn declares(&self, test: &str) -> bool {
        test == "TestMain" || self.file_of(test).is_some()
    }

    /// The id of `test`. Go names a sub-test `Test/case`.
    pub fn id_of(&self, test: &str) -> TestId {
        let (name, case) =
            test.split_once('/').map_or((test, None), |(name, case)| (name, Some(case.into())));
        TestId {
            file: self.file_of(test),
            suite: vec![self.folder.clone()],
            name: name.into(),
            case,
        }
    }

    fn file_of(&self, test: &str) -> Option<String> {
        self.tests.get(test.split('/').next()?).map(|file_name| self.path_of(file_name))
    }

    pub fn is_in(&self, scope: &TestScope) -> bool {
        match scope {
            TestScope::All | TestScope::Except(_) => true,
            TestScope::Files(files) => files.iter().any(|file| self.holds(file)),
            TestScope::Tests(tests) => tests.keys().any(|id| self.holds(id)),
        }
    }

    /// Whether the label `id` names this package, or one of its files or tests.
    pub fn holds(&self, id: &str) -> bool {
        let place = id.split("::").next().unwrap_or(id);
        let name = Path::new(place).file_name().unwrap_or_default().to_string_lossy();
        place == self.folder || place.ends_with(".go") && place == self.path_of(&name)
    }
}
