//! Detects a repository's set-up, build and test commands from its manifests. Each ecosystem finds
//! its own projects, and this module chooses among them.

mod tree_index;

use std::path::{Path, PathBuf};

use proofmark_repo::{Repository, TreeId};
use tracing::debug;

use crate::ecosystems::{self, Conventions, Ecosystem};
use crate::{Check, Result, text, wrappers};
pub(crate) use tree_index::TreeIndex;

/// The detected commands, written to run from the repository's root.
#[derive(Clone, Debug)]
pub struct DetectedCommands {
    pub checks: Vec<String>,
    pub build: Vec<String>,
    pub setup: Vec<String>,
}

impl DetectedCommands {
    /// The commands that the gate would run on `tree` with no flags and no config.
    pub fn in_tree(repository: &Repository, tree: &TreeId) -> Result<Self> {
        let projects = DetectedProjects::find(repository, tree)?;
        let checks = projects.checks()?;
        if checks.is_empty() {
            return Err(crate::Error::NoCheck);
        }
        Ok(Self {
            build: projects.build_for(&checks)?,
            setup: projects.setup_for(&checks)?,
            checks: checks.iter().map(|it| from_root(it.folder.as_ref(), &it.command)).collect(),
        })
    }
}

/// A folder with a manifest, and the commands that prepare it. The commands run in that folder.
pub(crate) struct Project {
    pub folder: PathBuf,
    pub build: Option<String>,
    pub setup: Option<String>,
}

impl Project {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), build: None, setup: None }
    }
}

/// A project, with the ecosystem that found it.
struct DetectedProject {
    /// The ecosystem's index in [`ecosystems::ALL`].
    ecosystem_index: usize,
    project: Project,
}

impl DetectedProject {
    fn ecosystem(&self) -> &'static dyn Ecosystem {
        ecosystems::ALL[self.ecosystem_index]
    }

    fn conventions(&self) -> &'static Conventions {
        self.ecosystem().conventions()
    }

    fn folder(&self) -> &Path {
        &self.project.folder
    }

    fn check(&self, tree_index: &TreeIndex) -> Result<Option<Check>> {
        let command = self.ecosystem().test_command(tree_index, self.folder())?;
        Ok(command.map(|command| Check::new(&command, self.folder())))
    }

    /// Whether this project's check, which expands to `commands`, also runs the tests of the nested
    /// project `inner`.
    fn covers(&self, inner: &Self, commands: &str) -> bool {
        let Ok(below) = inner.folder().strip_prefix(self.folder()) else { return false };
        let is_tested = inner.conventions().is_tested_by(commands);
        match inner.conventions().stops_at_inner_projects {
            true => is_tested && commands.contains(&*below.to_string_lossy()),
            false => is_tested || inner.ecosystem_index == self.ecosystem_index,
        }
    }
}

/// All projects that were found in one tree.
pub(crate) struct DetectedProjects<'a> {
    tree_index: TreeIndex<'a>,
    found: Vec<DetectedProject>,
}

impl<'a> DetectedProjects<'a> {
    pub fn find(repository: &'a Repository, tree: &'a TreeId) -> Result<Self> {
        let (tree_index, mut found) = (TreeIndex::new(repository, tree)?, Vec::new());
        for (ecosystem_index, ecosystem) in ecosystems::ALL.iter().enumerate() {
            let projects = ecosystem.projects(&tree_index)?.into_iter();
            found.extend(projects.map(|project| DetectedProject { ecosystem_index, project }));
        }
        Ok(Self { tree_index, found })
    }

    /// The checks of the nearest project that has any, searching upwards from the folder that the
    /// user started in.
    pub fn checks(&self) -> Result<Vec<Check>> {
        for start in self.tree_index.repository.subfolder().ancestors() {
            if start.file_name().is_none() || self.found.iter().any(|it| it.folder() == start) {
                let checks = self.checks_under(start)?;
                if !checks.is_empty() {
                    return Ok(checks);
                }
            }
        }
        Ok(Vec::new())
    }

    fn checks_under(&self, start: &Path) -> Result<Vec<Check>> {
        let mut projects: Vec<_> =
            self.found.iter().filter(|it| it.folder().starts_with(start)).collect();
        projects.sort_by_key(|project| project.folder().iter().count());
        let mut chosen: Vec<(&DetectedProject, String, Check)> = Vec::new();
        for project in projects {
            let (ecosystem, folder) = (project.conventions().name, project.folder());
            let tree = self.tree_index.tree.short();
            let outer = chosen.iter().find(|(outer, commands, _)| outer.covers(project, commands));
            if let Some((.., check)) = outer {
                debug!(%tree, ecosystem, ?folder, by = check.command, "project is already tested");
            } else if let Some(check) = project.check(&self.tree_index)? {
                debug!(%tree, ecosystem, ?folder, command = check.command, "detected a check");
                chosen.push((project, self.commands_of(&check)?, check));
            } else {
                debug!(%tree, ecosystem, ?folder, "project has no tests");
            }
        }
        Ok(chosen.into_iter().map(|(.., check)| check).collect())
    }

    /// The build commands of the projects that `checks` test, except where a check already runs the
    /// build.
    pub fn build_for(&self, checks: &[Check]) -> Result<Vec<String>> {
        self.steps(checks, |found, commands| {
            let build =
                found.project.build.as_ref().filter(|_| found.conventions().is_run_by(commands))?;
            (!commands.contains(build.as_str())).then_some(build)
        })
    }

    /// The set-up commands of the projects whose tools a check runs. A check that runs no known tool
    /// could need any of them, so it gets those of every project that encloses it.
    pub fn setup_for(&self, checks: &[Check]) -> Result<Vec<String>> {
        self.steps(checks, |found, commands| {
            let is_opaque = !ecosystems::languages().any(|it| it.is_run_by(commands));
            found
                .project
                .setup
                .as_ref()
                .filter(|_| is_opaque || found.conventions().is_run_by(commands))
        })
    }

    /// Collects the command that `step` returns for each check and each ecosystem, using that
    /// ecosystem's nearest project at or above the check's folder.
    fn steps(
        &self,
        checks: &[Check],
        step: impl for<'p> Fn(&'p DetectedProject, &str) -> Option<&'p String>,
    ) -> Result<Vec<String>> {
        let mut steps = Vec::new();
        for check in checks {
            let (commands, folder) = (self.commands_of(check)?, check.working_folder());
            let mut around: Vec<_> =
                self.found.iter().filter(|project| folder.starts_with(project.folder())).collect();
            around.sort_by_key(|it| {
                std::cmp::Reverse((it.ecosystem_index, it.folder().iter().count()))
            });
            around.dedup_by_key(|project| project.ecosystem_index);
            for project in around {
                let step = step(project, &commands).map(|step| from_root(project.folder(), step));
                steps.extend(step.filter(|step| !steps.contains(step)));
            }
        }
        Ok(steps)
    }

    /// A check's command, followed by the Make recipes, package scripts and shell scripts that it
    /// runs.
    fn commands_of(&self, check: &Check) -> Result<String> {
        let (store, tree) = (self.tree_index.repository.store(), self.tree_index.tree);
        let mut commands = wrappers::expand(store, tree, check)?;
        for script in crate::change::scripts_in(&check.working_folder(), &commands) {
            if self.tree_index.has(&script) && script.extension().is_none_or(|it| it == "sh") {
                commands += &format!("\n{}", self.tree_index.read(&script)?);
            }
        }
        Ok(commands)
    }
}

fn from_root(folder: &Path, command: &str) -> String {
    match folder.file_name() {
        None => command.to_owned(),
        Some(_) => format!("cd {} && {command}", quoted(folder)),
    }
}

pub(crate) fn quoted(path: &Path) -> String {
    text::quoted(&path.to_string_lossy())
}
