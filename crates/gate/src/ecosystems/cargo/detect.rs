//! Detects Cargo projects. `cargo test` fetches and builds by itself, so there is no set-up or
//! build step.

use std::path::Path;

use crate::Result;
use crate::detect::{Project, TreeIndex};

pub fn find(tree_index: &TreeIndex) -> Result<Vec<Project>> {
    let folders = tree_index.folders_with(&["Cargo.toml"]).into_iter();
    Ok(folders.map(Project::new).collect())
}

pub fn test(tree_index: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    let manifest = tree_index.read(&folder.join("Cargo.toml"))?.parse::<toml::Table>();
    // Without `--workspace`, a workspace whose root is a package tests only that package.
    let command = match manifest.unwrap_or_default().get("workspace") {
        Some(workspace) if workspace.get("default-members").is_none() => "cargo test --workspace",
        _ => "cargo test",
    };
    let marks =
        ["test]", "tokio::test", "rstest", "test_case", "/// ```", "/// ```rust", "//! ```"];
    Ok((!tree_index.mentioning(folder, "rs", &marks)?.is_empty()).then(|| command.into()))
}
