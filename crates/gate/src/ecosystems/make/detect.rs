//! Detects a Makefile's `test` or `check` target, and the build target that it needs.

use std::path::Path;

use super::makefile::{self, Makefile};
use crate::Result;
use crate::detect::{Project, TreeIndex};
use crate::ecosystems;
use crate::text::words;

const TESTS: [&str; 3] = ["test", "tests", "check"];

pub fn find(tree_index: &TreeIndex) -> Result<Vec<Project>> {
    let project = |folder| {
        let build = build(&read(tree_index, folder)?).map(|target| format!("make {target}"));
        Ok(Project { build, ..Project::new(folder) })
    };
    tree_index.folders_with(&makefile::NAMES).into_iter().map(project).collect()
}

pub fn test(tree_index: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    Ok(first_of(&read(tree_index, folder)?, &TESTS).map(|target| format!("make {target}")))
}

fn read(tree_index: &TreeIndex, folder: &Path) -> Result<Makefile> {
    let file = makefile::NAMES.iter().map(|name| folder.join(name)).find(|it| tree_index.has(it));
    Ok(Makefile::parse(&tree_index.read(&file.unwrap_or_default())?))
}

/// The target to build before testing. One is needed only if the test target has no prerequisites
/// and calls no known test tool.
fn build(makefile: &Makefile) -> Option<&'static str> {
    let (test, build) = (first_of(makefile, &TESTS)?, first_of(makefile, &["all", "build"])?);
    let is_self_sufficient = makefile.defining(test).any(|rule| !rule.prerequisites.is_empty())
        || ecosystems::languages().any(|it| it.is_tested_by(&makefile.commands_of(test)));
    (!is_self_sufficient && !makefile.reached_from(build).contains(test)).then_some(build)
}

/// The first of `names` that is a target. Targets that use Docker or Podman are skipped, since a
/// trial cannot reach a container engine.
fn first_of(makefile: &Makefile, names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| {
        makefile.targets().any(|target| target == *name)
            && !words(&makefile.commands_of(name))
                .any(|word| ["docker", "docker-compose", "podman"].contains(&word))
    })
}
