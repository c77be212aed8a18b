//! Detects Go modules. `go test` fetches and builds by itself, so there is no set-up or build step.

use std::path::Path;

use crate::Result;
use crate::detect::{Project, Survey};

pub fn find(survey: &Survey) -> Result<Vec<Project>> {
    let folders = survey.folders_with(&["go.mod"]).into_iter();
    Ok(folders.map(Project::new).collect())
}

pub fn test(survey: &Survey, folder: &Path) -> Option<String> {
    let has_tests = survey.files_in(folder).any(|file| {
        file.to_string_lossy().ends_with("_test.go")
            && survey.above(&folder.join(file), "go.mod") == Some(folder)
    });
    has_tests.then(|| "go test ./...".into())
}
