//! Finds Cargo's target folder, and whether a project's dependencies are missing from it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_repo::BuildCache;

use crate::detect::TreeIndex;
use crate::ecosystems::DependencyBuild;
use crate::{Check, Result};

/// The build for the dependencies of `check`, if the user has not compiled any library yet.
pub fn for_tests(base: &TreeIndex, check: &Check) -> Result<Option<DependencyBuild>> {
    let folder = check.working_folder();
    let Some(cache) = target_folder(base, &folder, "test")? else { return Ok(None) };
    let profile = if check.command.contains("--release") { "release" } else { "debug" };
    let mut built =
        fs::read_dir(cache.folder.join(profile).join("deps")).into_iter().flatten().flatten();
    if built.any(|it| it.path().extension().is_some_and(|it| it == "rlib")) {
        return Ok(None);
    }
    // The check's own options decide which features are built.
    let own = check
        .command
        .strip_prefix("cargo test")
        .filter(|it| !it.contains([';', '&', '|', '\n', '{']));
    let command = format!("cargo test --no-run{}", own.unwrap_or(" --workspace"));
    Ok(Some(DependencyBuild { cache, folder, command }))
}

/// The target folder of the project in `folder`. `None` if it has no dependency, and so nothing
/// that is worth keeping.
pub fn target_folder(
    tree: &TreeIndex,
    folder: &Path,
    purpose: &'static str,
) -> Result<Option<BuildCache>> {
    let mut root = tree.above(folder, "Cargo.toml");
    for outer in folder.ancestors() {
        root = Some(outer)
            .filter(|_| {
                tree.read(&outer.join("Cargo.toml")).is_ok_and(|it| it.contains("[workspace"))
            })
            .or(root);
    }
    let Some(root) = root else { return Ok(None) };
    let manifest = tree.read(&root.join("Cargo.toml"))?;
    let target = env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    let folder = tree.repository.root().join(root).join(target);
    let cache = BuildCache {
        purpose,
        folder,
        variable: "CARGO_TARGET_DIR",
        goes_by_time: true,
        compares_whole_seconds: false,
    };
    Ok((manifest.contains("dependencies") || manifest.contains("[workspace")).then_some(cache))
}
