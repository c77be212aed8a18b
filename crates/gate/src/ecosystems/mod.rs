//! Everything that the gate knows about particular languages and their tools, in one folder each.
//!
//! # Adding a test runner
//!
//! A runner that writes JUnit XML already gives per-test results, with no code. For more than that:
//!
//! - **In a language that has a folder here,** start in that folder's `mod.rs`. Add the runner to
//!   `runners` and `hooked_call` in its [`Conventions`], and to `detect.rs` if it should be
//!   detected. Then make it report results. Python and Node load a script from `hooks/` into the
//!   runner, like `python/hooks/_proofmark_pytest.py`. Cargo and Go parse its output in a shim,
//!   like `cargo/nextest.rs`. A shim can also ask for JUnit XML, like `php/phpunit.rs`.
//!   `runners/mod.rs`, in the crate's root, describes what a hook reads
//!   and writes.
//! - **In a new language,** add a folder with a type that implements [`Ecosystem`], and list that
//!   type in [`ALL`]. `php/mod.rs` is the smallest example. Only `conventions` is required: the
//!   gate then reads results from JUnit XML, and measures coverage by whole files.

pub(crate) mod cargo;
mod go;
mod jvm;
pub(crate) mod make;
mod native;
pub(crate) mod node;
mod php;
pub(crate) mod python;
mod ruby;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use proofmark_exec::Job;
use proofmark_repo::BuildCache;

use crate::change::ImportSyntax;
use crate::change::mixed::MixedFiles;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::linters::Linter;
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;
use crate::text::words;
use crate::{Check, Result};

/// Every ecosystem. A check that wraps another ecosystem's check is preferred to it, so wrappers
/// such as Make come first. Set-up and build steps run in the opposite order.
pub static ALL: &[&dyn Ecosystem] = &[
    &make::Make,
    &node::Node,
    &python::Python,
    &cargo::Cargo,
    &go::Go,
    &jvm::Jvm,
    &ruby::Ruby,
    &php::Php,
    &native::Native,
];

/// Support for one language or build tool: detection, telling tests from source, per-test results
/// and coverage.
pub trait Ecosystem: Sync {
    /// The ecosystem's file names, program names and patterns.
    fn conventions(&self) -> &'static Conventions;

    // Detection.

    /// Finds the ecosystem's projects in a tree, each with its set-up and build commands.
    fn projects(&self, _survey: &TreeIndex) -> Result<Vec<Project>> {
        Ok(Vec::new())
    }

    /// The command that tests the project in `folder`. `None` if it has no tests, since a check
    /// that runs none would reject every change.
    fn test_command(&self, _survey: &TreeIndex, _folder: &Path) -> Result<Option<TestCommand>> {
        Ok(None)
    }

    /// The linters and type checkers to look for.
    fn linters(&self) -> &'static [Linter] {
        &[]
    }

    /// The part of a manifest that decides what is installed. The set-up step runs if it changes.
    /// `None` means that any change to the file counts.
    fn dependencies(&self, _file_name: &str, _text: &str) -> Option<String> {
        None
    }

    // What counts as a test.

    /// Splits the changed files that hold both source and tests.
    fn split(&self, _files: &mut MixedFiles) -> Result<()> {
        Ok(())
    }

    /// The grammar support for finding statements, tests and assertions in the ecosystem's files.
    fn syntax(&self) -> Option<&'static dyn Syntax> {
        None
    }

    /// The grammar support for finding imports, where no compiler would notice a broken one.
    fn imports(&self) -> Option<&'static dyn ImportSyntax> {
        None
    }

    // Build output.

    /// How to compile the dependencies of `check` once, if the user's build cache may lack them.
    fn dependency_build(
        &self,
        _base: &TreeIndex,
        _check: &Check,
    ) -> Result<Option<DependencyBuild>> {
        Ok(None)
    }

    /// Whether the git-ignored `folder` is output that a trial builds for itself. It is withheld,
    /// since it may hold compiled tests that the trial's tree does not have.
    fn rebuilds(&self, _base: &TreeIndex, _folder: &Path, _commands: &str) -> Result<bool> {
        Ok(false)
    }

    // Selection of tests.

    /// The files by which a runner reports the tests of `file`, if they are not `file` itself.
    fn test_roots(&self, _tree: &TreeIndex, _file: &Path) -> Option<Vec<PathBuf>> {
        None
    }

    /// The folder of `file`, in a language that builds and runs a folder's tests together, as Go
    /// does.
    fn package_of<'p>(&self, _file: &'p Path) -> Option<&'p Path> {
        None
    }

    // Per-test results and coverage. `crate::runners` describes what a hook reads and writes.

    /// Changes a check's environment so that its test runners load this ecosystem's hooks.
    fn instrument(&self, job: Job, _hooks: &HookInstaller) -> Result<Job> {
        Ok(job)
    }

    /// Edits the check's command, if the hooks would not be loaded otherwise.
    fn rewrite(&self, command: String) -> String {
        command
    }

    /// The programs to shadow on `PATH`. Calls to them go to [`Self::run_shim`].
    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &[]
    }

    /// Runs in place of a shadowed program, inside the sandbox. Returns the exit status.
    fn run_shim(
        &self,
        program: &RealProgram,
        _: ArgumentList,
        _output: &mut dyn Write,
    ) -> io::Result<u8> {
        program.exec()
    }

    /// Whether the runner that wrote this JUnit report was told to exit 0 despite failing tests.
    fn withholds_exit(&self, _report: &Path) -> bool {
        false
    }

    /// An installed copy of the package that contains `file`, which tests might load instead of
    /// `file`.
    fn installed_copy(&self, _survey: &TreeIndex, _file: &Path) -> Result<Option<InstalledCopy>> {
        Ok(None)
    }
}

/// The names and patterns of one ecosystem. Globs follow the rules of `.gitignore`.
pub struct Conventions {
    /// The ecosystem's name in the debug log.
    pub name: &'static str,
    /// The extensions of its source files.
    pub extensions: &'static [&'static str],
    /// Its general-purpose programs, which run tests only when told to, like `go` in `go test`.
    pub programs: &'static [&'static str],
    /// Its test runners: words that by themselves mean that a command runs tests.
    pub runners: &'static [&'static str],
    /// A regular expression for the commands whose results its hooks report.
    pub hooked_call: Option<&'static str>,
    /// Whether an outer project's check skips a nested project unless it names that project's
    /// folder.
    pub stops_at_inner_projects: bool,
    /// Whether its projects are often bundled in those of another language, as a vendored C library
    /// or an app's Android part is. Such a project is tested only if the change touches it.
    pub is_often_bundled: bool,
    /// The names under which those runners report that can find every test while running only some.
    pub listing_runners: &'static [&'static str],
    /// Whether compiling the tests takes every processor and most of the time.
    pub compiles_slowly: bool,
    /// Globs for files that hold tests.
    pub test_modules: &'static [&'static str],
    /// Globs for other files that only tests use.
    pub test_support: &'static [&'static str],
    /// Globs for the test runner's config, and for files that would shadow the runner or run before
    /// it.
    pub runner_config: &'static [&'static str],
    /// Globs for files that list dependencies.
    pub manifests: &'static [&'static str],
    /// Globs for code that builds or configures a project, which no test is expected to run.
    pub tooling: &'static [&'static str],
    /// The stem of a file that is imported by its folder's name, like `__init__`.
    pub index_file: Option<&'static str>,
    /// Regular expressions for a runner's message that coverage is too low. Each has the groups
    /// `actual` and `wanted`, and `measure` if the runner has several thresholds.
    pub coverage_thresholds: &'static [&'static str],
}

impl Conventions {
    pub const NONE: Self = Self {
        name: "",
        extensions: &[],
        programs: &[],
        runners: &[],
        hooked_call: None,
        stops_at_inner_projects: false,
        is_often_bundled: false,
        listing_runners: &[],
        compiles_slowly: false,
        test_modules: &[],
        test_support: &[],
        runner_config: &[],
        manifests: &[],
        tooling: &[],
        index_file: None,
        coverage_thresholds: &[],
    };

    /// Whether `commands` mention any of the ecosystem's programs or runners.
    pub fn is_run_by(&self, commands: &str) -> bool {
        words(commands).any(|word| self.programs.contains(&word) || self.runners.contains(&word))
    }

    /// Whether `commands` appear to run the ecosystem's tests.
    pub fn is_tested_by(&self, commands: &str) -> bool {
        // Lower case makes `$(CARGO) test` match like `cargo test`.
        commands.to_lowercase().lines().any(|line| {
            let says_test = words(line).any(|word| word.trim_start_matches('-') == "test");
            words(line).any(|word| self.runners.contains(&word))
                || says_test && self.is_run_by(line)
        })
    }
}

/// A command that compiles a project's dependencies, and the cache that it writes to.
pub struct DependencyBuild {
    pub cache: BuildCache,
    /// The folder that the command runs in, relative to the repository's root.
    pub folder: PathBuf,
    pub command: String,
}

/// A copy of the project that is installed outside the tree, with the `remedy` to tell the user.
pub struct InstalledCopy {
    pub path: PathBuf,
    /// A file of the tree that is opened whenever the tree's own package is imported. If a check
    /// opens it, the check is not using the copy.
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
