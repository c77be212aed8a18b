//! Detects a repository's set-up, build and test commands from its manifests. Each ecosystem finds
//! its own projects, and this module chooses among them.

mod affected_projects;
mod choice;
mod tree_index;

use std::path::{Path, PathBuf};

use proofmark_repo::{Repository, TreeId};

use crate::ecosystems::{self, Conventions, Ecosystem};
use crate::{Check, Result, StaticCheck, text, wrappers};
pub(crate) use choice::ChosenChecks;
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
        let checks = projects.choose(None, &projects)?.checks;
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

/// The command that an ecosystem proposes for a project's tests.
pub(crate) struct TestCommand {
    pub command: String,
    /// A sentence that says why, if the project offers another command too.
    pub choice: Option<String>,
    /// False if the command is known not to work here, for lack of its tools or dependencies.
    pub is_installed: bool,
}

impl TestCommand {
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), choice: None, is_installed: true }
    }

    /// Records that the command needs `program` on `PATH`.
    pub fn needing(self, program: &str) -> Self {
        Self { is_installed: which::which(program).is_ok(), ..self }
    }

    pub fn preferred_to(self, other: &str, why: &str) -> Self {
        Self { choice: Some(format!("`{}` was chosen over {other}: {why}.", self.command)), ..self }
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

    /// The linters and type checkers of the projects that `checks` test, except those that a check
    /// already runs.
    pub fn static_checks(&self, checks: &[Check]) -> Result<Vec<StaticCheck>> {
        let commands =
            checks.iter().map(|it| self.commands_of(it)).collect::<Result<Vec<_>>>()?.join("\n");
        let is_tested = |project: &&DetectedProject| {
            let mut folders = checks.iter().map(Check::working_folder);
            folders.any(|it| it.starts_with(project.folder()) || project.folder().starts_with(&it))
        };
        let mut projects = Vec::from_iter(self.found.iter().filter(is_tested));
        projects.sort_by_key(|project| project.folder().iter().count());
        let mut found: Vec<StaticCheck> = Vec::new();
        for (project, linter) in
            projects.iter().flat_map(|it| it.ecosystem().linters().iter().map(move |of| (it, of)))
        {
            let is_covered = !project.conventions().stops_at_inner_projects
                && found
                    .iter()
                    .any(|it| it.tool == linter.name && project.folder().starts_with(&it.folder));
            if is_covered || linter.is_run_by(&commands) {
                continue;
            }
            let (tool, folder) = (linter.name.into(), project.folder().display().to_string());
            found.extend(
                (linter.command)(&self.tree_index, project.folder())?.map(|command| StaticCheck {
                    tool,
                    command,
                    folder,
                }),
            );
        }
        Ok(found)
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
