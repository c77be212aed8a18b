//! Detects CMake and Meson projects that register tests.

use std::path::Path;

use crate::Result;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::text::pattern;

pub const MANIFESTS: [&str; 2] = ["CMakeLists.txt", "meson.build"];

/// The gate configures a build folder of its own, since the user's may be for another tree or have
/// the tests turned off.
const BUILD: &str = "build-proofmark";

#[derive(Clone, Copy, PartialEq)]
enum BuildSystem {
    Cmake,
    Meson,
}

pub fn find(tree: &TreeIndex) -> Result<Vec<Project>> {
    let mut projects: Vec<Project> = Vec::new();
    for folder in tree.folders_with(&MANIFESTS) {
        // A build file in a subfolder is part of the outer project.
        if projects.iter().any(|outer| folder.starts_with(&outer.folder)) {
            continue;
        }
        let build = match with_tests(tree, folder)?.first() {
            None => continue,
            // Meson makes git ignore its build folder by itself.
            Some(BuildSystem::Meson) => {
                format!("[ -d {BUILD} ] || meson setup {BUILD}; meson compile -C {BUILD}")
            }
            Some(BuildSystem::Cmake) => format!(
                "cmake -S . -B {BUILD}{} && echo '*' > {BUILD}/.gitignore && cmake --build {BUILD} --parallel \"$(nproc)\"",
                test_options(&tree.read(&folder.join("CMakeLists.txt"))?)
            ),
        };
        projects.push(Project { build: Some(build), ..Project::new(folder) });
    }
    Ok(projects)
}

pub fn test(tree: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let systems = with_tests(tree, folder)?;
    let (command, other) = match systems.first() {
        None => return Ok(None),
        Some(BuildSystem::Cmake) => (
            TestCommand::new(format!("ctest --test-dir {BUILD} --output-on-failure"))
                .needing("ctest"),
            "Meson",
        ),
        Some(BuildSystem::Meson) => (
            TestCommand::new(format!("meson test -C {BUILD} --print-errorlogs")).needing("meson"),
            "CMake",
        ),
    };
    Ok(Some(if systems.len() > 1 {
        command.preferred_to(other, "it is installed, and both register tests")
    } else {
        command
    }))
}

/// The build systems under which the project registers tests, an installed one first.
fn with_tests(tree: &TreeIndex, folder: &Path) -> Result<Vec<BuildSystem>> {
    let registering = [
        "add_test",
        "ADD_TEST",
        "gtest_discover_tests",
        "gtest_add_tests",
        "catch_discover_tests",
        "doctest_discover_tests",
    ];
    let mut systems = Vec::new();
    if tree.has(&folder.join("CMakeLists.txt"))
        && !(tree.mentioning(folder, "txt", &registering)?.is_empty()
            && tree.mentioning(folder, "cmake", &registering)?.is_empty())
    {
        systems.push(BuildSystem::Cmake);
    }
    if tree.has(&folder.join("meson.build")) {
        let files = tree.mentioning(folder, "build", &["test"])?;
        let text = files.iter().map(|it| tree.read(it)).collect::<Result<String>>()?;
        systems.extend(pattern(r"\btest\s*\(").is_match(&text).then_some(BuildSystem::Meson));
    }
    systems.sort_by_key(|it| {
        which::which(if *it == BuildSystem::Cmake { "cmake" } else { "meson" }).is_err()
    });
    Ok(systems)
}

/// Turns on the options, such as `SHOP_BUILD_TESTS`, that a project keeps its tests behind.
fn test_options(build_file: &str) -> String {
    let option = pattern(
        r#"(?i)\boption\s*\(\s*((?:[a-z0-9]+_)?(?:(?:BUILD|ENABLE|WITH)_)?(?:UNIT_?)?TEST(?:S|ING)?)\s[^)]*\bOFF\s*\)"#,
    );
    option.captures_iter(build_file).map(|it| format!(" -D{}=ON", &it[1])).collect()
}
