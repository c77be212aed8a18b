//! Detects a package's `test` and `build` scripts, and whether npm, pnpm, Yarn or Bun runs them.

use std::path::Path;

use serde_json::Value;

use super::package_json::{MANAGERS, reached_from, script};
use super::{deno, typescript};
use crate::Result;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::ecosystems::{self, InstalledCopy};

const LOCKFILES: [(&str, &str); 7] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("bunfig.toml", "bun"),
];

pub fn find(tree_index: &TreeIndex) -> Result<Vec<Project>> {
    tree_index
        .folders_with(&["package.json", "deno.json", "deno.jsonc"])
        .into_iter()
        .map(|it| project(tree_index, it))
        .collect()
}

pub fn test(tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let manifest = read(tree_index, folder)?;
    let is_real =
        |script: &&str| !script.trim().is_empty() && !script.contains("no test specified");
    let (test, manager) =
        (script(&manifest, "test").filter(is_real), manager(tree_index, folder, &manifest));
    let has_test_files = || {
        let mut files = tree_index.files_in(folder).filter(|it| crate::change::is_test_module(it));
        files.any(|it| ecosystems::of_file(it).is_some_and(|it| it.conventions().name == "node"))
    };
    let command = match (test, manager) {
        // `bun test` is Bun's own runner, and not the script.
        (Some(_), "bun") => "bun run test".into(),
        (Some(_), _) => format!("{manager} test"),
        (None, _) if !has_test_files() => return Ok(None),
        (None, "bun") => "bun test".into(),
        (None, _) => return deno::test_command(tree_index, folder),
    };
    let needs_packages = ["dependencies", "devDependencies"]
        .iter()
        .any(|it| manifest[it].as_object().is_some_and(|it| !it.is_empty()));
    let has_packages = folder.ancestors().any(|it| {
        ["node_modules", ".pnp.cjs"].iter().any(|name| tree_index.is_on_disk(&it.join(name)))
    });
    Ok(Some(TestCommand {
        is_installed: has_packages || !needs_packages,
        ..TestCommand::new(command)
    }))
}

/// The command for a tool that is installed in the project or on `PATH`.
pub fn tool(tree_index: &TreeIndex, folder: &Path, name: &str) -> Option<String> {
    let upwards = (0..=folder.iter().count())
        .map(|levels| format!("{}node_modules/.bin/{name}", "../".repeat(levels)));
    let local = upwards.into_iter().find(|it| tree_index.is_on_disk(&folder.join(it)));
    local.or_else(|| which::which(name).ok().map(|_| name.into()))
}

pub fn read(tree_index: &TreeIndex, folder: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&tree_index.read(&folder.join("package.json"))?).unwrap_or_default())
}

fn project(tree_index: &TreeIndex, folder: &Path) -> Result<Project> {
    let manifest = read(tree_index, folder)?;
    let manager = manager(tree_index, folder, &manifest);
    let build = ["build", "compile"].into_iter().find(|name| script(&manifest, name).is_some());
    let build = build.filter(|name| !reached_from(&manifest, "test").contains(name));
    // These options keep the install from writing a lockfile, or from waiting long for a missing
    // network.
    let setup = match manager {
        "pnpm" => "pnpm install --frozen-lockfile --prefer-offline --fetch-retries=0",
        "bun" => "bun install --frozen-lockfile",
        "yarn" if is_yarn_2_or_later(tree_index, folder)? => "yarn install --immutable",
        "yarn" => "yarn install --pure-lockfile --prefer-offline --non-interactive",
        _ => "npm install --no-save --no-audit --no-fund --prefer-offline --fetch-retries=0",
    };
    Ok(Project {
        build: build
            .map(|name| format!("{manager} run {name}"))
            .or(typescript::build(tree_index, folder, &manifest)?),
        setup: (!manifest.is_null()).then(|| setup.into()),
        ..Project::new(folder)
    })
}

fn manager(tree_index: &TreeIndex, folder: &Path, manifest: &Value) -> &'static str {
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let locked = folder.ancestors().find_map(|folder| {
        LOCKFILES.iter().find(|(file, _)| tree_index.has(&folder.join(file))).map(|(_, it)| *it)
    });
    MANAGERS.into_iter().find(|manager| declared.starts_with(manager)).or(locked).unwrap_or("npm")
}

fn is_yarn_2_or_later(tree_index: &TreeIndex, folder: &Path) -> Result<bool> {
    let lockfile = tree_index.above(folder, "yarn.lock").unwrap_or(folder).join("yarn.lock");
    Ok(tree_index.read(&lockfile)?.contains("\n__metadata:"))
}

/// Finds a copy of the project in `node_modules`. Tests that import their own package by name load
/// that copy, unless the package has `exports`. A symbolic link is fine, since it leads back to the
/// trial's files.
pub fn installed_copy(tree_index: &TreeIndex, file: &Path) -> Result<Option<InstalledCopy>> {
    let Some(folder) = tree_index.above(file, "package.json") else { return Ok(None) };
    let manifest = read(tree_index, folder)?;
    let Some(name) = manifest["name"].as_str().filter(|_| manifest["exports"].is_null()) else {
        return Ok(None);
    };
    let root = tree_index.repository.root();
    let mut places = folder.ancestors().map(|it| root.join(it).join("node_modules").join(name));
    let Some(path) = places.find(|it| it.exists()).filter(|it| !it.is_symlink()) else {
        return Ok(None);
    };
    let imports = ["'", "\""].map(|quote| format!("{quote}{name}{quote}"));
    let users = tree_index.repository.store().files_mentioning(tree_index.tree, &imports, &[])?;
    let remedy = "Put a link to the package in its place, as `npm link` and workspaces do, or \
                  have the tests import it by a relative path.";
    let copy = InstalledCopy { path, entry: None, remedy: remedy.into() };
    Ok(users.iter().any(|it| crate::change::is_test_module(it)).then_some(copy))
}
