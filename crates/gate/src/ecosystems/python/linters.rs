//! Ruff, mypy and Pyright.

use std::collections::BTreeSet;
use std::path::Path;

use proofmark_repo::BuildCache;

use super::environment::PythonEnvironment;
use crate::Result;
use crate::change::{is_runner_config, is_test_module};
use crate::detect::{TreeIndex, quoted};
use crate::linters::Linter;

pub const ALL: &[Linter] = &[RUFF, MYPY, PYRIGHT];
const EXTENSIONS: &[&str] = &["py", "pyi"];

const RUFF: Linter = Linter {
    name: "ruff",
    extensions: EXTENSIONS,
    command: |tree, folder| {
        command(&RUFF, tree, folder, "check --no-fix --no-cache --output-format=pylint .")
    },
    output: r"^(?<file>[^:]+):(?<line>\d+): (?<message>.*)",
    settings_files: &["ruff.toml", ".ruff.toml"],
    settings_keys: &[("pyproject.toml", "/tool/ruff")],
    ..Linter::DEFAULT
};

const MYPY: Linter = Linter {
    name: "mypy",
    extensions: EXTENSIONS,
    command: mypy,
    output: r"^(?<file>[^:]+):(?<line>\d+):(?:\d+:)* error: (?<message>.*)",
    settings_files: &["mypy.ini", ".mypy.ini", "setup.cfg"],
    settings_keys: &[("pyproject.toml", "/tool/mypy")],
    cache: |tree, folder| {
        let folder = tree.repository.root().join(folder).join(".mypy_cache");
        Ok(Some(BuildCache {
            purpose: "mypy",
            folder,
            variable: "MYPY_CACHE_DIR",
            goes_by_time: true,
            compares_whole_seconds: true,
        }))
    },
};

const PYRIGHT: Linter = Linter {
    name: "pyright",
    extensions: EXTENSIONS,
    command: |tree, folder| {
        let python = PythonEnvironment::find(tree, folder)?.python();
        let own_python = python.ends_with("bin/python").then(|| format!("--pythonpath {python}"));
        command(&PYRIGHT, tree, folder, &own_python.unwrap_or_default())
    },
    output: r"^\s+(?<file>/[^:]+):(?<line>\d+):\d+ - (?:error|(?<warning>warning)): (?<message>.*)",
    settings_files: &["pyrightconfig.json"],
    settings_keys: &[("pyproject.toml", "/tool/pyright")],
    ..Linter::DEFAULT
};

fn command(
    linter: &Linter,
    tree: &TreeIndex,
    folder: &Path,
    arguments: &str,
) -> Result<Option<String>> {
    let environment = PythonEnvironment::find(tree, folder)?;
    let is_configured = environment.settings(linter.name).is_some()
        || tree.has_file_starting(folder, linter.settings_files);
    let tool = is_configured.then(|| environment.tool(tree, folder, linter.name)).flatten();
    Ok(tool.map(|tool| format!("{tool} {arguments}").trim_end().into()))
}

fn mypy(tree: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    const TARGETS: [&str; 3] = ["files", "packages", "modules"];
    let environment = PythonEnvironment::find(tree, folder)?;
    let ini = MYPY
        .settings_files
        .iter()
        .map(|it| tree.read(&folder.join(it)))
        .collect::<Result<String>>()?;
    let section =
        ini.split_once("[mypy]").map(|(_, rest)| rest.split("\n[").next().unwrap_or(rest));
    let table = environment.settings("mypy");
    let names_targets = TARGETS.iter().any(|key| {
        table.is_some_and(|it| it.get(key).is_some())
            || section.is_some_and(|it| it.lines().any(|line| line.starts_with(key)))
    });
    let target = if names_targets { String::new() } else { mypy_targets(tree, folder)? };
    let tool = (table.is_some() || section.is_some())
        .then(|| environment.tool(tree, folder, "mypy"))
        .flatten();
    Ok(tool.map(|tool| format!("{tool} --no-pretty --no-color-output{target}")))
}

/// The paths in the project's own call of mypy, each after a space. With no such call, its source
/// without its tests, which many projects leave unannotated.
fn mypy_targets(tree: &TreeIndex, folder: &Path) -> Result<String> {
    let has_code = |path: &Path| {
        let path = folder.join(path);
        tree.files_in(&path)
            .any(|it| MYPY.reads(&path.join(it)) || it == Path::new("") && MYPY.reads(&path))
    };
    let automation = tree.automation(folder)? + &tree.read(&folder.join("tox.ini"))?;
    let calls = automation
        .lines()
        .filter(|it| !it.contains("install"))
        .filter_map(|it| Some(it.split_once("mypy ")?.1));
    let words = calls
        .flat_map(|it| it.split(['#', '&', ';']).next())
        .flat_map(str::split_whitespace)
        .map(Path::new);
    let mut targets = BTreeSet::from_iter(words.filter(|it| *it == Path::new(".") || has_code(it)));
    if targets.is_empty() && has_code("src".as_ref()) {
        targets.insert("src".as_ref());
    } else if targets.is_empty() {
        let source = Vec::from_iter(
            tree.files_in(folder)
                .filter(|it| MYPY.reads(it) && !is_test_module(it) && !is_runner_config(it)),
        );
        let packages = source
            .iter()
            .copied()
            .filter(|it| it.ends_with("__init__.py") && it.iter().count() == 2);
        targets.extend(
            packages
                .filter_map(Path::parent)
                .filter(|it| !it.to_string_lossy().starts_with("test")),
        );
        let has_package = !targets.is_empty();
        targets.extend(source.into_iter().filter(|it| it.iter().count() == 1 && !has_package));
    }
    Ok(if targets.is_empty() {
        " .".into()
    } else {
        targets.into_iter().map(|it| format!(" {}", quoted(it))).collect()
    })
}
