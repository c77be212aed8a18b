//! Detects tox, nox and Hatch, which run a project's tests in environments of their own.

use std::path::Path;

use super::environment::PythonEnvironment;
use crate::Result;
use crate::detect::{TestCommand, TreeIndex};
use crate::text::pattern;

/// Chooses between a task runner and the `direct` command. The direct one installs nothing and so
/// is faster, but it needs an environment with the project's dependencies.
pub fn choose(
    tree: &TreeIndex,
    folder: &Path,
    environment: &PythonEnvironment,
    direct: Option<TestCommand>,
) -> Result<Option<TestCommand>> {
    let Some((name, command)) = find(tree, folder, environment)? else { return Ok(direct) };
    let Some(direct) = direct else { return Ok(None) };
    let is_in_use = tree.is_on_disk(&folder.join(format!(".{name}")));
    let lacks_runner = direct.command.contains("pytest") && which::which("pytest").is_err();
    Ok(Some(
        if environment.is_set_up()
            || direct.command.contains("pytest")
                && !is_in_use
                && !lacks_runner
                && !has_dependencies(tree, folder)?
        {
            direct.preferred_to(
                &format!("`{command}`"),
                "it runs the same tests without installing anything",
            )
        } else {
            TestCommand::new(command).preferred_to(
                &format!("`{}`", direct.command),
                "the project has no virtual environment of its own",
            )
        },
    ))
}

fn has_dependencies(tree: &TreeIndex, folder: &Path) -> Result<bool> {
    let manifests = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "noxfile.py"];
    let text =
        manifests.iter().map(|it| tree.read(&folder.join(it))).collect::<Result<String>>()?;
    Ok(["dependencies", "install_requires", "deps", ".install("].iter().any(|it| text.contains(it)))
}

/// The name and test command of the first task runner that is both configured and installed.
fn find(
    tree: &TreeIndex,
    folder: &Path,
    environment: &PythonEnvironment,
) -> Result<Option<(&'static str, String)>> {
    let read = |name| tree.read(&folder.join(name));
    let has_tox = read("tox.ini")?.contains("[testenv")
        || tree.has(&folder.join("tox.toml"))
        || environment.settings("tox").is_some();
    let noxfile = read("noxfile.py")?;
    let session = pattern(r"(?m)^def (tests?|pytest|unit|unit_?tests?)\(")
        .captures(&noxfile)
        .map(|it| format!("--reuse-existing-virtualenvs --session {}", &it[1]));
    let hatch_toml = read("hatch.toml")?.parse::<toml::Table>().unwrap_or_default();
    let environments =
        hatch_toml.get("envs").or(environment.settings("hatch").and_then(|it| it.get("envs")));
    let script = |name: &str, script: &str| environments?.get(name)?.get("scripts")?.get(script);
    let hatch = [
        environments.and_then(|it| it.get("hatch-test")).map(|_| "test"),
        script("default", "test").map(|_| "run test"),
        script("test", "test").map(|_| "run test:test"),
        script("test", "run").map(|_| "run test:run"),
    ];
    let configured = [
        ("tox", has_tox.then(|| "-e py".into())),
        ("nox", session),
        ("hatch", hatch.into_iter().flatten().next().map(String::from)),
    ];
    Ok(configured.into_iter().find_map(|(name, arguments)| {
        Some((name, format!("{1} {0}", arguments?, environment.tool(tree, folder, name)?)))
    }))
}
