//! Detects Go modules. `go test` fetches and builds by itself, so there is no set-up or build step.

use std::path::Path;

use crate::Result;
use crate::detect::{Project, TreeIndex};

pub fn find(tree_index: &TreeIndex) -> Result<Vec<Project>> {
    let folders = tree_index.folders_with(&["go.mod"]).into_iter();
    Ok(folders.map(Project::new).collect())
}

pub fn test(tree_index: &TreeIndex, folder: &Path) -> Option<String> {
    let has_tests = tree_index.files_in(folder).any(|file| {
        file.to_string_lossy().ends_with("_test.go")
            && tree_index.above(&folder.join(file), "go.mod") == Some(folder)
    });
    has_tests.then(|| "go test ./...".into())
}
