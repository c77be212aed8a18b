//! A package's `test` and `build` scripts, run by npm, pnpm or Yarn.

use std::path::Path;

use serde_json::Value;

use super::{Project, Stack, Survey};
use crate::Result;
use crate::package_json::{MANAGERS, reached_from, script};

const LOCKFILES: [(&str, &str); 4] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
];

pub fn find(survey: &Survey) -> Result<Vec<Project>> {
    survey.folders_with(&["package.json"]).into_iter().map(|it| project(survey, it)).collect()
}

pub fn test(survey: &Survey, folder: &Path) -> Result<Option<String>> {
    let manifest = read(survey, folder)?;
    let is_real =
        |script: &&str| !script.trim().is_empty() && !script.contains("no test specified");
    let test = script(&manifest, "test").filter(is_real);
    Ok(test.map(|_| format!("{} test", manager(survey, folder, &manifest))))
}

fn read(survey: &Survey, folder: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&survey.read(&folder.join("package.json"))?).unwrap_or_default())
}

fn project(survey: &Survey, folder: &Path) -> Result<Project> {
    let manifest = read(survey, folder)?;
    let manager = manager(survey, folder, &manifest);
    let builds =
        script(&manifest, "build").is_some() && !reached_from(&manifest, "test").contains("build");
    // None of these writes a lockfile, or waits for a network that is not there.
    let setup = match manager {
        "pnpm" => "pnpm install --frozen-lockfile --prefer-offline --fetch-retries=0",
        "yarn" if is_yarn_2_or_later(survey, folder)? => "yarn install --immutable",
        "yarn" => "yarn install --pure-lockfile --prefer-offline --non-interactive",
        _ => "npm install --no-save --no-audit --no-fund --prefer-offline --fetch-retries=0",
    };
    Ok(Project {
        build: builds.then(|| format!("{manager} run build")),
        setup: Some(setup.into()),
        ..Project::new(Stack::Node, folder)
    })
}

fn manager(survey: &Survey, folder: &Path, manifest: &Value) -> &'static str {
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let locked = folder.ancestors().find_map(|folder| {
        LOCKFILES.iter().find(|(file, _)| survey.has(&folder.join(file))).map(|(_, it)| *it)
    });
    MANAGERS.into_iter().find(|manager| declared.starts_with(manager)).or(locked).unwrap_or("npm")
}

fn is_yarn_2_or_later(survey: &Survey, folder: &Path) -> Result<bool> {
    let lockfile = survey.above(folder, "yarn.lock").unwrap_or(folder).join("yarn.lock");
    Ok(survey.read(&lockfile)?.contains("\n__metadata:"))
}
