//! Supports TypeScript projects whose tests run on the compiler's output.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{detect, package_json};
use crate::Result;
use crate::detect::TreeIndex;
use crate::text::{pattern, words};

/// The `outDir` of the project in `folder`. A `tsconfig.json` may have comments, so it is not parsed.
fn output_folder(tree: &TreeIndex, folder: &Path) -> Result<Option<PathBuf>> {
    let settings = tree.read(&folder.join("tsconfig.json"))?;
    let found = pattern(r#"(?m)^[^/\n]*"outDir"\s*:\s*"(?:\./)?([^"]+?)/?""#).captures(&settings);
    Ok(found.filter(|_| !settings.contains("\"noEmit\": true")).map(|it| it[1].into()))
}

/// The compiler's command, if the test script reads its output and does not call it.
pub fn build(tree: &TreeIndex, folder: &Path, manifest: &Value) -> Result<Option<String>> {
    let Some(output) = output_folder(tree, folder)? else { return Ok(None) };
    let commands = package_json::commands_of(manifest, "test");
    let is_needed =
        commands.contains(&*output.to_string_lossy()) && words(&commands).all(|word| word != "tsc");
    Ok(detect::tool(tree, folder, "tsc").filter(|_| is_needed))
}

/// Whether `commands` compile TypeScript into `folder`. The compiler never removes the output of a
/// deleted test, and its record of an incremental build would keep it from writing anything.
pub fn is_output(tree: &TreeIndex, folder: &Path, commands: &str) -> Result<bool> {
    let compiles = commands
        .split(['\n', '&', ';'])
        .any(|it| words(it).any(|word| word == "tsc") && !it.contains("--noEmit"));
    let Some(project) = tree.above(folder, "tsconfig.json").filter(|_| compiles) else {
        return Ok(false);
    };
    // In a workspace, the compiler may be called for another package than this one.
    let is_only_project = tree.folders_with(&["tsconfig.json"]).len() == 1;
    let is_record = folder.extension().is_some_and(|it| it == "tsbuildinfo");
    Ok(is_only_project
        && output_folder(tree, project)?.is_some_and(|it| is_record || project.join(it) == folder))
}
