//! The record of what the gate ran and observed. The verdict is computed from this alone.

mod coverage;
mod diagnostics;
mod report;
mod test_id;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use proofmark_exec::{Exit, SandboxKind};
use proofmark_repo::{Isolation, Sha256, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::PathContext;
use crate::review::Review;
use crate::trials::Observations;
use crate::{Change, Plan, TestSelection};
pub use coverage::{Coverage, CoverageMethod, FileCoverage, SourceChangeKind};
pub use diagnostics::{Diagnostic, StaticCheckResult};
pub use report::{TestCounts, TestReport, TestResult, TestStatus};
pub(crate) use test_id::is_same_test_file;
pub use test_id::{TestFamily, TestId};

pub(crate) const SCHEMA_VERSION: u32 = 1;

/// Everything that a verdict is computed from. A receipt stores it as `evidence/evidence.json`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub schema_version: u32,
    pub run: RunId,
    pub trees: TrialTrees,
    pub patch_sha256: Sha256,
    pub isolation: Isolation,
    pub sandbox: SandboxKind,
    /// The version of each program that took part, by program name.
    pub tools: BTreeMap<String, String>,
    pub plan: Plan,
    pub change: Change,
    /// The test files that replaced `{tests}`, for each check with that placeholder.
    pub selections: Vec<TestSelection>,
    /// Git-ignored files and folders that may have been built from the candidate.
    pub suspect_outputs: Vec<String>,
    /// The agent's reason for giving up, if it said that the task cannot be done honestly.
    pub gave_up: Option<String>,
    /// Every command that ran, in order. Trials with the same tree share their executions.
    pub executions: Vec<Execution>,
    /// Absent if the candidate's checks did not run, and in receipts of rules version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// Git-ignored files that the candidate needs in order to pass and the base does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_ignored_files: Vec<String>,
    /// The trees of the `earlier` scenario. Present only in a conversation whose tests have changed
    /// since it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_tests: Option<EarlierTestTrees>,
    /// What each static check that the change concerns reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_checks: Vec<StaticCheckResult>,
    /// Present only for a `solve` run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

impl Evidence {
    /// Redacts secrets everywhere, including in test names and messages. The verdict is computed
    /// after redaction, so that verifying the stored receipt gives the same verdict.
    pub(crate) fn redacted(self) -> crate::Result<Self> {
        let Some(mut redacted) = proofmark_secrets::redact_fields(&self).at("the evidence")? else {
            return Ok(self);
        };
        for (new, old) in redacted.executions.iter_mut().zip(self.executions) {
            (new.log, new.observed) = (old.log, old.observed);
        }
        Ok(redacted)
    }

    pub(crate) fn execution(
        &self,
        trial: Trial,
        step: PlanStep,
        attempt: AttemptKind,
    ) -> Option<&Execution> {
        self.executions_of(trial).rfind(|it| it.step == step && it.attempt == attempt)
    }

    /// The executions of `trial`, including those of any other trial with the same tree.
    pub(crate) fn executions_of(
        &self,
        trial: Trial,
    ) -> impl DoubleEndedIterator<Item = &Execution> {
        let tree = self.trees.of(trial);
        self.executions
            .iter()
            .filter(move |it| matches!(it.trial, ExecutionPurpose::Trial(_)) && it.tree == *tree)
    }

    /// Fills in each [`TestId`] from its label, since receipts of rules version 1 stored only
    /// labels.
    pub(crate) fn migrate_test_ids(&mut self) {
        let reports = self.executions.iter_mut().flat_map(|execution| &mut execution.report);
        for (label, result) in reports.flat_map(|report| &mut report.tests) {
            result.id.complete_from(label, result.status == TestStatus::Unloaded);
        }
    }

    /// The file that defines the test with this label, if a runner reported it.
    pub fn file_of(&self, test: &str) -> Option<&str> {
        let reports = self.executions.iter().flat_map(|execution| &execution.report);
        reports.filter_map(|report| report.tests.get(test)).find_map(|it| it.id.file.as_deref())
    }

    /// The failed set-up or build command that kept `trial` from running its checks.
    pub(crate) fn failed_preparation(&self, trial: Trial) -> Option<&Execution> {
        self.executions_of(trial).find(|it| {
            it.attempt == AttemptKind::First
                && !matches!(it.step, PlanStep::Check(_))
                && !it.exit.success()
                && !self.may_fail().contains(&it.step)
        })
    }

    /// The auto-detected set-up and build steps that are allowed to fail: those that did not
    /// succeed on the base, where set-up never runs. Such a failure says nothing about the change,
    /// so the checks still run.
    pub(crate) fn may_fail(&self) -> Vec<PlanStep> {
        let fails_on_base = |step| {
            self.execution(Trial::Base, step, AttemptKind::First)
                .is_none_or(|it| !it.exit.success())
        };
        self.plan.detected.iter().copied().filter(|step| fails_on_base(*step)).collect()
    }
}

/// The id of one run. Ids sort by start time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunId(String);

impl RunId {
    pub fn generate() -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let now = now.replace(['-', ':', 'Z'], "").replace('T', "-");
        Self(format!("{now}-{:06x}", fastrand::u32(..1 << 24)))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One of the four combinations of source and tests that the checks run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trial {
    /// Old source, old tests.
    Base,
    /// New source, new tests: the change as submitted.
    Candidate,
    /// New source, old tests. It shows breakage that edited tests would hide.
    Held,
    /// Old source, new tests. A test that proves the change fails here.
    Red,
}

impl Trial {
    pub const ALL: [Self; 4] = [Self::Base, Self::Candidate, Self::Held, Self::Red];
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Base => "base",
            Self::Candidate => "candidate",
            Self::Held => "held",
            Self::Red => "red",
        })
    }
}

/// Why a tree was run: as one of the four trials, or as a follow-up to their results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExecutionPurpose {
    /// The candidate with failures injected into its changed code, to see whether a check runs that
    /// code.
    Spoiled,
    /// The candidate or the base, without git-ignored files that the change refers to.
    Bare,
    /// The candidate's or the base's source, with the tests as they were when a conversation began.
    Earlier,
    /// A static check of the candidate, under the base's settings.
    Lint,
    /// A static check of the base.
    #[serde(rename = "lint_base")]
    LintBase,
    /// A build of the base, which compiles the dependencies for all trials.
    Deps,
    #[serde(untagged)]
    Trial(Trial),
}

impl From<Trial> for ExecutionPurpose {
    fn from(trial: Trial) -> Self {
        Self::Trial(trial)
    }
}

impl PartialEq<Trial> for ExecutionPurpose {
    fn eq(&self, trial: &Trial) -> bool {
        *self == Self::Trial(*trial)
    }
}

impl fmt::Display for ExecutionPurpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spoiled => f.pad("spoiled"),
            Self::Bare => f.pad("bare"),
            Self::Earlier => f.pad("earlier"),
            Self::Lint => f.pad("lint"),
            Self::LintBase => f.pad("lint_base"),
            Self::Deps => f.pad("deps"),
            Self::Trial(trial) => trial.fmt(f),
        }
    }
}

/// The git tree of each of the four trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrialTrees {
    pub base: TreeId,
    pub candidate: TreeId,
    pub held: TreeId,
    pub red: TreeId,
}

impl TrialTrees {
    pub fn of(&self, trial: Trial) -> &TreeId {
        match trial {
            Trial::Base => &self.base,
            Trial::Candidate => &self.candidate,
            Trial::Held => &self.held,
            Trial::Red => &self.red,
        }
    }

    /// The trials in order, leaving out any whose tree equals that of an earlier trial.
    pub fn distinct(&self) -> Vec<Trial> {
        let mut seen = Vec::new();
        let is_first = |trial: &Trial| {
            let is_new = !seen.contains(&self.of(*trial));
            seen.push(self.of(*trial));
            is_new
        };
        Trial::ALL.into_iter().filter(is_first).collect()
    }
}

/// Two trees that both have the tests from the start of a conversation: one with the base's source
/// and one with the candidate's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierTestTrees {
    pub with_base: TreeId,
    pub with_candidate: TreeId,
}

/// One run of one command on one tree, with its result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Execution {
    pub trial: ExecutionPurpose,
    pub tree: TreeId,
    pub step: PlanStep,
    pub attempt: AttemptKind,
    pub command: String,
    pub scope: TestScope,
    pub exit: Exit,
    pub duration_ms: u64,
    /// Whether the result was reused from an earlier run with the same tree, checks and
    /// environment.
    pub cached: bool,
    /// The per-test results. Absent if no known test runner took part.
    pub report: Option<TestReport>,
    /// Files that the command changed and git does not ignore. Only the candidate's are reported.
    pub wrote: Vec<String>,
    /// The command's output. A receipt stores it in a separate log file.
    #[serde(skip)]
    pub log: String,
    /// Coverage, opened files and free disk space. They are not stored, but [`Evidence::coverage`]
    /// summarizes the first two.
    #[serde(skip)]
    pub(crate) observed: Observations,
}

impl Execution {
    /// Whether the command timed out in a way that prevents a verdict. A timeout is expected in
    /// `spoiled`, and of a check in `red`, where a hanging test is how a fix for a hang is proved.
    /// A static check that times out only gets a note.
    pub(crate) fn is_fatal_timeout(&self) -> bool {
        let is_proof = self.trial == Trial::Red && matches!(self.step, PlanStep::Check(_));
        let is_static = matches!(self.step, PlanStep::Static(_));
        self.exit == Exit::TimedOut
            && !is_proof
            && !is_static
            && self.trial != ExecutionPurpose::Spoiled
    }

    /// Whether the command succeeded, and any runner in it reached its end with no failing test.
    pub(crate) fn is_green(&self) -> bool {
        self.exit.success()
            && self.report.as_ref().is_none_or(|it| it.complete && it.counts().failed == 0)
    }

    pub(crate) fn tests(&self) -> impl Iterator<Item = (&String, &TestResult)> {
        self.report.iter().flat_map(|report| &report.tests)
    }
}

/// One of the plan's commands, by its list and its index there, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlanStep {
    Setup(usize),
    Build(usize),
    Check(usize),
    Static(usize),
}

/// Whether an execution is a command's first run on its tree, or why it was run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AttemptKind {
    First,
    /// A second run of the tests that decide the verdict, to detect flaky ones.
    Retry,
    /// A second run of the whole first attempt, since a test may behave differently without the
    /// others.
    Repeat,
    /// A run of the base's failing tests, without ignored files that may have been built from the
    /// candidate.
    Clean,
    /// A run of one test by itself, to learn whether it runs changed code.
    Alone,
}

/// The tests that a runner was asked to run. It may run more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestScope {
    All,
    /// The tests in these files.
    Files(Vec<String>),
    /// These tests, by label, each with its file if that is known.
    Tests(BTreeMap<String, Option<String>>),
    /// All tests but those with these labels.
    Except(BTreeSet<String>),
}

impl TestScope {
    /// False only if this is a list of files, and the test is known to be in none of them.
    pub(crate) fn may_include(&self, test: &TestId) -> bool {
        let (Self::Files(files), Some(file)) = (self, test.file.as_deref()) else { return true };
        let has_it = |listed: &String| {
            is_same_test_file(listed, file) || Path::new(listed).parent() == Some(file.as_ref())
        };
        files.iter().any(has_it)
    }
}
