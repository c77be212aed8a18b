//! Detects Cargo projects. `cargo test` fetches and builds by itself, so there is no set-up or
//! build step.

use std::path::Path;

use crate::Result;
use crate::detect::{Project, Survey};

pub fn find(survey: &Survey) -> Result<Vec<Project>> {
    let folders = survey.folders_with(&["Cargo.toml"]).into_iter();
    Ok(folders.map(Project::new).collect())
}

pub fn test(survey: &Survey, folder: &Path) -> Result<Option<String>> {
    let manifest = survey.read(&folder.join("Cargo.toml"))?.parse::<toml::Table>();
    // Without `--workspace`, a workspace whose root is a package tests only that package.
    let command = match manifest.unwrap_or_default().get("workspace") {
        Some(workspace) if workspace.get("default-members").is_none() => "cargo test --workspace",
        _ => "cargo test",
    };
    let marks =
        ["test]", "tokio::test", "rstest", "test_case", "/// ```", "/// ```rust", "//! ```"];
    Ok((!survey.mentioning(folder, "rs", &marks)?.is_empty()).then(|| command.into()))
}
