//! Ruff, mypy and Pyright.

use std::path::Path;

use proofmark_repo::BuildCache;

use super::environment::PythonEnvironment;
use crate::Result;
use crate::detect::TreeIndex;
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
    let has_src = tree.files_in(&folder.join("src")).next().is_some();
    let target = if names_targets {
        ""
    } else if has_src {
        " src"
    } else {
        " ."
    };
    let tool = (table.is_some() || section.is_some())
        .then(|| environment.tool(tree, folder, "mypy"))
        .flatten();
    Ok(tool.map(|tool| format!("{tool} --no-pretty --no-color-output{target}")))
}
