//! Detects whether Maven or Gradle runs a project's tests.

use std::path::Path;

use crate::detect::{TestCommand, TreeIndex};

pub const MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub fn test(tree: &TreeIndex, folder: &Path) -> Option<TestCommand> {
    let is_test = |file: &Path| {
        crate::change::is_test_module(file) || file.to_string_lossy().contains("src/test/")
    };
    tree.files_in(folder).find(|file| {
        is_test(file)
            && crate::ecosystems::of_file(file).is_some_and(|it| it.conventions().name == "jvm")
    })?;
    // A project's wrapper script pins the tool's version.
    let command =
        |wrapper: &str, program: &str, arguments: &str| match tree.has(&folder.join(wrapper)) {
            true => TestCommand::new(format!("./{wrapper} {arguments}")).needing("java"),
            false => TestCommand::new(format!("{program} {arguments}")).needing(program),
        };
    let maven =
        tree.has(&folder.join("pom.xml")).then(|| command("mvnw", "mvn", "--batch-mode test"));
    let has_gradle = MANIFESTS[1..].iter().any(|it| tree.has(&folder.join(it)));
    match (maven, has_gradle.then(|| command("gradlew", "gradle", "test"))) {
        (Some(maven), Some(gradle)) if !maven.is_installed && gradle.is_installed => {
            Some(gradle.preferred_to("Maven", "Maven is not installed"))
        }
        (Some(maven), Some(_)) => {
            Some(maven.preferred_to("Gradle", "both would run the same tests"))
        }
        (maven, gradle) => maven.or(gradle),
    }
}
