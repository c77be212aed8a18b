//! Classes a file as source, tests or docs by its path.
//!
//! The globs for a language with an ecosystem are in that ecosystem's `Conventions`. Those for
//! other languages are here.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use proofmark_repo::{ObjectStore, TreeId};

use crate::ecosystems::{self, Conventions};
use crate::{Error, FileClass, Plan, Result, syntax, wrappers};

static TEST_MODULES: LazyLock<GlobSet> = LazyLock::new(|| {
    let others = [
        "*_{test,spec}.{exs,c,cc,cpp,dart}",
        "*{Test,Tests}.{cs,swift}",
        "{test_*,*_test,test,tests}.sh",
        "*.bats",
    ];
    of_every_ecosystem(|it| it.test_modules, &others)
});

static TEST_SUPPORT: LazyLock<GlobSet> = LazyLock::new(|| {
    let others = [
        "**/{tests,testdata,test_data}/**",
        "{test,testing,e2e,fixtures}/**",
        "{packages,crates,apps,libs,services}/*/{test,fixtures}/**",
        "**/{spec,specs}/{fixtures,support,helpers,factories}/**",
        "spec/**/*.lua",
        "**/{testutil,testutils,testhelper,testhelpers,test-utils,test-helpers}/**",
        "*.{snap,golden,ambr,expected}",
    ];
    of_every_ecosystem(|it| it.test_support, &others)
});

/// Expected output of tests. Code that matches is not included, since a source package may be
/// called `snapshots`.
static EXPECTED_OUTPUT: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "**/{golden,goldens,golden[-_]*,*[-_]golden,snapshots,expected,expected[-_]*,baselines}/**",
        "{*[-_.]{golden,expected,approved,verified,snap},{golden,expected}{,[-_]*}}.*",
    ])
});

static RUNNER_CONFIG: LazyLock<GlobSet> = LazyLock::new(|| {
    let others = ["{run[-_]tests.sh,runtests.sh}"];
    of_every_ecosystem(|it| it.runner_config, &others)
});

static TOOLING: LazyLock<GlobSet> = LazyLock::new(|| {
    let others = [
        "/{doc,docs,.ci,ci,.github,.husky}/**",
        // These match only near the root. Deeper down, such a name is a module's, as in
        // `com/example/`.
        "/{crates,packages}/*/{examples,benches,benchmarks,fuzz}/**",
        "/{example,examples,bench,benches,benchmark,benchmarks,fuzz,fuzzing}/**",
        "/*/{examples,benches,fuzz}/**/*.{rs,go}",
    ];
    of_every_ecosystem(|it| it.tooling, &others)
});

static DOCS: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "*.{md,markdown,rst,adoc}",
        "{doc,docs}/**/*.{txt,html,png,jpg,gif,svg,pdf}",
        "{README,CHANGELOG,CHANGES,NEWS,AUTHORS,CONTRIBUTING,LICENSE,LICENCE,NOTICE}{,.txt}",
    ])
});

static MANIFESTS: LazyLock<GlobSet> =
    LazyLock::new(|| of_every_ecosystem(|it| it.manifests, &["*.lock"]));

/// Classes paths, using the built-in globs and what the plan and the base tree add to them.
pub struct FileClassifier {
    configured: GlobSet,
    /// The scripts that the checks run. They count as tests.
    scripts: Vec<PathBuf>,
    /// Nested `test` folders that contain test files. One without any may be source, like
    /// `django/test`.
    folders: HashSet<PathBuf>,
}

impl FileClassifier {
    pub fn new(plan: &Plan) -> Result<Self> {
        let configured = compile(&plan.tests).map_err(|error| {
            Error::usage(format!("[gate] tests: {error}"), "Use globs such as \"spec/**\".")
        })?;
        let scripts =
            plan.checks.iter().flat_map(|it| scripts_in(&it.working_folder(), &it.command));
        Ok(Self { configured, scripts: scripts.collect(), folders: HashSet::new() })
    }

    /// Adds the base's `test` folders, and the scripts that its `make test` or `npm test` runs.
    pub fn in_base(mut self, store: &ObjectStore, base: &TreeId, plan: &Plan) -> Result<Self> {
        for file in store.files(base)? {
            if let Some(folder) = file.parent().filter(|it| it.ends_with("test"))
                && is_test_module(&file)
            {
                self.folders.insert(folder.to_owned());
            }
        }
        for check in &plan.checks {
            let commands = wrappers::expand(store, base, check)?;
            self.scripts.extend(scripts_in(&check.working_folder(), &commands));
        }
        Ok(self)
    }

    pub fn is_script(&self, path: &Path) -> bool {
        self.scripts.iter().any(|script| script == path)
    }

    pub fn of(&self, path: &Path) -> FileClass {
        self.with_reason(path).0
    }

    /// The class of `path`, and the rule that decided it, for the debug log.
    pub fn with_reason(&self, path: &Path) -> (FileClass, &'static str) {
        if self.configured.is_match(path) {
            (FileClass::Tests, "matches [gate] tests")
        } else if TEST_MODULES.is_match(path) {
            (FileClass::Tests, "named like a test file")
        } else if TEST_SUPPORT.is_match(path) {
            (FileClass::Tests, "named like a test folder or fixture")
        } else if RUNNER_CONFIG.is_match(path) {
            (FileClass::Tests, "configures a test runner")
        } else if EXPECTED_OUTPUT.is_match(path) && !syntax::is_code(path) {
            (FileClass::Tests, "named like expected output")
        } else if self.is_script(path) {
            (FileClass::Tests, "a script that a check runs")
        } else if path.ancestors().any(|folder| self.folders.contains(folder)) {
            (FileClass::Tests, "in a `test` folder that has test files")
        } else if DOCS.is_match(path) {
            (FileClass::Docs, "named like documentation")
        } else {
            (FileClass::Source, "matches no test or docs pattern")
        }
    }
}

/// The check scripts that `command` runs, such as `ci/check.sh` in `sh ci/check.sh`. A script that
/// is not named like a check is left out, since it may be the program under test.
pub fn scripts_in(folder: &Path, command: &str) -> Vec<PathBuf> {
    const INTERPRETERS: [&str; 7] = ["sh", "bash", "python", "python3", "node", "ruby", "perl"];
    const CHECK_WORDS: [&str; 7] = ["test", "check", "verify", "lint", "spec", "smoke", "ci"];
    let script = |simple: &str| {
        let is_lead_in = |word: &&str| {
            word.contains('=')
                || word.starts_with('-')
                || INTERPRETERS.contains(&word.rsplit('/').next().unwrap_or(word))
        };
        let word =
            simple.split_whitespace().find(|word| !is_lead_in(word))?.trim_matches(['"', '\'']);
        let mut parts = word.split(|letter: char| !letter.is_alphabetic());
        let named = parts.any(|part| CHECK_WORDS.contains(&part.trim_end_matches('s')));
        named.then(|| folder.join(word.trim_start_matches("./")))
    };
    command.split([';', '&', '|', '\n']).filter_map(script).collect()
}

/// Whether the file is named as one that defines tests, as opposed to a fixture or helper.
pub fn is_test_module(path: &Path) -> bool {
    TEST_MODULES.is_match(path)
}

pub fn is_docs(path: &Path) -> bool {
    DOCS.is_match(path)
}

pub fn is_runner_config(path: &Path) -> bool {
    RUNNER_CONFIG.is_match(path)
}

pub fn is_manifest(path: &Path) -> bool {
    MANIFESTS.is_match(path)
}

/// Whether the file is code that builds, documents or benchmarks a project, which tests seldom run.
pub fn is_tooling(path: &Path) -> bool {
    TOOLING.is_match(path)
}

/// Compiles the `globs` of every ecosystem into one set with `others`, the globs for languages that
/// have no ecosystem.
fn of_every_ecosystem(globs: fn(&Conventions) -> &[&'static str], others: &[&str]) -> GlobSet {
    let own = ecosystems::ALL.iter().flat_map(|it| globs(it.conventions()));
    builtin_globs(&own.chain(others).copied().collect::<Vec<_>>())
}

pub(super) fn builtin_globs(patterns: &[&str]) -> GlobSet {
    compile(patterns).expect("the built-in globs are valid")
}

/// Compiles globs with the rules of `.gitignore`: a pattern with no `/` matches at any depth, and a
/// folder matches everything in it.
fn compile(patterns: &[impl AsRef<str>]) -> std::result::Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.as_ref().trim().trim_end_matches('/');
        let anchored = match pattern.contains('/') {
            true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
            false => format!("**/{pattern}"),
        };
        let inside = (!anchored.ends_with("**")).then(|| format!("{anchored}/**"));
        for glob in inside.iter().chain([&anchored]) {
            set.add(GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?);
        }
    }
    set.build()
}
