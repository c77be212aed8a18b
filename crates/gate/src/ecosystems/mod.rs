//! All that the gate knows of one language and its tools.
//!
//! To add an ecosystem, make a folder here with a type that implements [`Ecosystem`], and name that
//! type in [`ALL`]. Every method but the first has a default, so a new one can start small: the
//! gate then reads its results from JUnit XML, and learns what ran file by file.

pub(crate) mod cargo;
mod go;
mod jvm;
pub(crate) mod make;
pub(crate) mod node;
pub(crate) mod python;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use proofmark_exec::Job;

use crate::Result;
use crate::change::mixed::MixedFiles;
use crate::detect::{Project, Survey};
use crate::runners::Hooks;
use crate::runners::shim::{Arguments, Program};
use crate::syntax::Syntax;
use crate::text::words;

/// A check that wraps another ecosystem's is preferred to it, so wrappers come first. Set-up and
/// build steps run in the opposite order.
pub static ALL: &[&dyn Ecosystem] =
    &[&make::Make, &node::Node, &python::Python, &cargo::Cargo, &go::Go, &jvm::Jvm];

pub trait Ecosystem: Sync {
    /// What can be said with names and patterns alone.
    fn conventions(&self) -> &'static Conventions;

    // Detection.

    /// Each folder that holds one of its projects, with the steps that prepare it.
    fn projects(&self, _survey: &Survey) -> Result<Vec<Project>> {
        Ok(Vec::new())
    }

    /// The command that tests the project in `folder`. `None` if it has no tests, since a check
    /// that runs none would reject every change.
    fn test_command(&self, _survey: &Survey, _folder: &Path) -> Result<Option<String>> {
        Ok(None)
    }

    /// The part of a manifest that decides what is installed. `None` means all of it.
    fn dependencies(&self, _file_name: &str, _text: &str) -> Option<String> {
        None
    }

    // What counts as a test.

    /// Splits the changed files that hold both source and tests.
    fn split(&self, _files: &mut MixedFiles) -> Result<()> {
        Ok(())
    }

    /// How to find statements, tests and assertions in its files.
    fn syntax(&self) -> Option<&'static dyn Syntax> {
        None
    }

    // Selection of tests.

    /// The folder whose tests are built and run as one, if `file` is in such a folder.
    fn package_of<'p>(&self, _file: &'p Path) -> Option<&'p Path> {
        None
    }

    // Per-test results and coverage. `crate::runners` describes what a hook reads and writes.

    /// Makes a check's command load this ecosystem's hooks.
    fn instrument(&self, job: Job, _hooks: &Hooks) -> Result<Job> {
        Ok(job)
    }

    /// The check's command, where it has to change for the hooks to be loaded.
    fn rewrite(&self, command: String) -> String {
        command
    }

    /// The programs to shadow on `PATH`, whose calls then go to [`Self::stand_in`].
    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &[]
    }

    /// Runs in place of a shadowed program, inside the sandbox. Returns the exit status.
    fn stand_in(&self, program: &Program, _: Arguments, _output: &mut dyn Write) -> io::Result<u8> {
        program.take_over()
    }

    /// An installed copy of the package that holds `file`, which tests may load in its place.
    fn installed_copy(&self, _survey: &Survey, _file: &Path) -> Result<Option<InstalledCopy>> {
        Ok(None)
    }
}

/// The globs are as in `.gitignore`.
pub struct Conventions {
    /// Of its source files.
    pub extensions: &'static [&'static str],
    /// Its programs, which run tests only when told to, as `go test` does.
    pub programs: &'static [&'static str],
    /// Words that mean a test run on their own.
    pub runners: &'static [&'static str],
    /// A pattern for the calls that its hooks report on.
    pub hooked_call: Option<&'static str>,
    /// Whether a check of an outer project leaves an inner one out unless it names its folder.
    pub stops_at_inner_projects: bool,
    /// Globs for files that hold tests.
    pub test_modules: &'static [&'static str],
    /// Globs for other files that only tests use.
    pub test_support: &'static [&'static str],
    /// Globs for the runner's config, and for names that would shadow it or run before it.
    pub runner_config: &'static [&'static str],
    /// Globs for files that list dependencies.
    pub manifests: &'static [&'static str],
    /// Globs for code that builds or configures a project, which no test is expected to run.
    pub tooling: &'static [&'static str],
    /// The stem of a file that other code imports by its folder's name.
    pub index_file: Option<&'static str>,
    /// Patterns for a runner's word that coverage is too low, with the groups `actual`, `wanted`
    /// and, if there are several measures, `measure`.
    pub coverage_thresholds: &'static [&'static str],
}

impl Conventions {
    pub const NONE: Self = Self {
        extensions: &[],
        programs: &[],
        runners: &[],
        hooked_call: None,
        stops_at_inner_projects: false,
        test_modules: &[],
        test_support: &[],
        runner_config: &[],
        manifests: &[],
        tooling: &[],
        index_file: None,
        coverage_thresholds: &[],
    };

    pub fn is_run_by(&self, commands: &str) -> bool {
        words(commands).any(|word| self.programs.contains(&word) || self.runners.contains(&word))
    }

    pub fn is_tested_by(&self, commands: &str) -> bool {
        // In lower case, `$(CARGO) test` reads as what it stands for.
        commands.to_lowercase().lines().any(|line| {
            let says_test = words(line).any(|word| word.trim_start_matches('-') == "test");
            words(line).any(|word| self.runners.contains(&word))
                || says_test && self.is_run_by(line)
        })
    }
}

pub struct InstalledCopy {
    pub path: PathBuf,
    /// A file that any use of the tree's own package opens. If a check does, it uses no copy.
    pub entry: Option<PathBuf>,
    pub remedy: String,
}

/// The conventions of the ecosystems that have source files, which leaves out Make.
pub fn languages() -> impl Iterator<Item = &'static Conventions> {
    ALL.iter().map(|it| it.conventions()).filter(|it| !it.extensions.is_empty())
}

/// The ecosystem of a source file.
pub fn of_file(path: &Path) -> Option<&'static dyn Ecosystem> {
    let extension = path.extension()?.to_str()?;
    ALL.iter().copied().find(|it| it.conventions().extensions.contains(&extension))
}

/// See [`Ecosystem::package_of`].
pub fn package_of(file: &Path) -> Option<&Path> {
    of_file(file)?.package_of(file)
}
