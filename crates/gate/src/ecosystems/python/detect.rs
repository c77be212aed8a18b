//! Detects Python projects, and which runner, script or task runner runs their tests.

use std::path::{Path, PathBuf};

use tracing::debug;

use super::environment::PythonEnvironment;
use super::task_runners;
use crate::Result;
use crate::change::is_test_module;
use crate::detect::{Project, TestCommand, TreeIndex, quoted};

pub const MANIFESTS: [&str; 9] = [
    "noxfile.py",
    "tox.toml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "tox.ini",
    "manage.py",
];

pub fn find(tree_index: &TreeIndex) -> Result<Vec<Project>> {
    let mut folders = tree_index.folders_with(&MANIFESTS);
    if folders.is_empty() {
        // A few modules with tests are a project even without a manifest. If the repository has a
        // project in another language, only tests near the top count, since deeper ones may be its
        // tooling.
        let others = tree_index.folders_with(&["Cargo.toml", "go.mod", "package.json"]);
        let has_tests = |folder: &&Path| {
            let is_near = |test: &PathBuf| others.is_empty() || test.iter().count() <= 2;
            test_modules(tree_index, folder).iter().any(is_near)
        };
        folders
            .extend([tree_index.repository.subfolder(), Path::new("")].into_iter().find(has_tests));
    }
    let project = |folder| {
        let setup = PythonEnvironment::find(tree_index, folder)?.setup(tree_index, folder);
        Ok(Project { setup, ..Project::new(folder) })
    };
    folders.into_iter().map(project).collect()
}

pub fn test(tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let environment = PythonEnvironment::find(tree_index, folder)?;
    let direct = match own_script(tree_index, folder)? {
        // Python puts the script's folder on the import path, and not the project's.
        Some(script) => Some(
            TestCommand::new(format!("PYTHONPATH=. {} {script}", environment.python()))
                .preferred_to("pytest and unittest", "the project has a test script of its own"),
        ),
        None => with_runner(tree_index, folder, &environment)?.map(TestCommand::new),
    };
    task_runners::choose(tree_index, folder, &environment, direct)
}

/// A script that sets up and runs the project's tests, unless the project is set up for pytest.
fn own_script(tree_index: &TreeIndex, folder: &Path) -> Result<Option<&'static str>> {
    const SCRIPTS: [&str; 5] = [
        "tests/runtests.py",
        "runtests.py",
        "tests/run_tests.py",
        "run_tests.py",
        "test/runtests.py",
    ];
    let script = SCRIPTS.into_iter().find(|it| tree_index.has(&folder.join(it)));
    Ok(if script.is_some() && asks_for_pytest(tree_index, folder)? { None } else { script })
}

fn with_runner(
    tree_index: &TreeIndex,
    folder: &Path,
    environment: &PythonEnvironment,
) -> Result<Option<String>> {
    let sources = || tree_index.files_in(folder).filter(|file| file.starts_with("src"));
    let is_src_layout = sources().any(|file| file.extension().is_some_and(|it| it == "py"))
        && !tree_index.has(&folder.join("src/__init__.py"));
    let Some(runner) = runner(tree_index, folder)? else { return Ok(None) };
    if runner == "-m pytest" && environment.has_foreign_pytest() {
        // Unlike `python -m pytest`, the `pytest` script does not put the current folder on the
        // import path.
        return Ok(Some(format!("PYTHONPATH=.{} pytest", if is_src_layout { ":src" } else { "" })));
    }
    let path = if is_src_layout && environment.is_bare() { "PYTHONPATH=src " } else { "" };
    Ok(Some(format!("{path}{} {runner}", environment.python())))
}

fn test_modules(tree_index: &TreeIndex, folder: &Path) -> Vec<PathBuf> {
    let python =
        tree_index.files_in(folder).filter(|file| file.extension().is_some_and(|it| it == "py"));
    python.filter(|file| is_test_module(file)).map(PathBuf::from).collect()
}

/// The arguments to `python` that run the project's tests. `None` if it has no tests.
fn runner(tree_index: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    let mut tests = test_modules(tree_index, folder);
    let mentioning = |words: &[&str]| tree_index.mentioning(folder, "py", words);
    // Django's `startapp` creates a `tests.py` with no tests in it, which must not count.
    let defining = mentioning(&["def", "import *"])?;
    tests.retain(|test| defining.contains(&folder.join(test)));
    if tests.is_empty() {
        return Ok(None);
    }
    if asks_for_pytest(tree_index, folder)? {
        debug!(
            ?folder,
            "chose pytest: a manifest names it, or there is a conftest.py or pytest.ini"
        );
        return Ok(Some("-m pytest".into()));
    }
    let near = tree_index.files_in(folder).filter(|file| file.iter().count() <= 2);
    if let Some(manage) =
        near.filter(|it| it.ends_with("manage.py")).min_by_key(|it| it.iter().count())
        && tree_index.read(&folder.join(manage))?.contains("django")
    {
        debug!(?folder, ?manage, "chose Django's test runner");
        let apps = manage.parent().filter(|it| it.file_name().is_some()).map(quoted);
        let words = [Some(quoted(manage)), Some("test --noinput".into()), apps];
        return Ok(Some(words.into_iter().flatten().collect::<Vec<_>>().join(" ")));
    }
    let (cases, pytest) = (mentioning(&["unittest"])?, mentioning(&["import pytest"])?);
    let classes = mentioning(&["TestCase", "IsolatedAsyncioTestCase"])?;
    let is_case =
        |test: &PathBuf| [&cases, &classes].iter().all(|it| it.contains(&folder.join(test)));
    let only_unittest = pytest.is_empty() && tests.iter().all(is_case);
    let discovery = only_unittest.then(|| discovery(tree_index, folder, &tests)).flatten();
    debug!(
        ?folder,
        only_unittest,
        ?discovery,
        "chose unittest if it finds every test, else pytest"
    );
    Ok(Some(discovery.unwrap_or("-m pytest".into())))
}

fn asks_for_pytest(tree_index: &TreeIndex, folder: &Path) -> Result<bool> {
    let is_config = |file: &&Path| file.iter().count() <= 2 && crate::change::is_manifest(file);
    for file in tree_index.files_in(folder).filter(is_config).chain([Path::new("tox.ini")]) {
        let is_lockfile = file.extension().is_some_and(|it| it == "lock" || it == "json");
        if !is_lockfile && tree_index.read(&folder.join(file))?.contains("pytest") {
            return Ok(true);
        }
    }
    Ok(tree_index
        .files_in(folder)
        .any(|it| it.ends_with("conftest.py") || it.ends_with("pytest.ini")))
}

/// A single `unittest discover` command that finds all of `tests`, if there is one. Discovery only
/// descends into packages.
fn discovery(tree_index: &TreeIndex, folder: &Path, tests: &[PathBuf]) -> Option<String> {
    let start_of = |test: &PathBuf| {
        let is_package = |it: &&Path| tree_index.has(&folder.join(it).join("__init__.py"));
        test.ancestors().skip(1).find(|it| !is_package(it)).map(PathBuf::from).unwrap_or_default()
    };
    let start = start_of(tests.first()?);
    if tests.iter().any(|test| start_of(test) != start) {
        return None;
    }
    let mut command = "-m unittest discover".to_owned();
    if start.file_name().is_some() {
        command += &format!(" -s {}", quoted(&start));
    }
    if !tests.iter().filter_map(|it| it.file_name()?.to_str()).all(|it| it.starts_with("test")) {
        command += " -p '*test*.py'";
    }
    Some(command)
}
