//! What the machine ran and saw. The verdict follows from this and nothing else.

mod coverage;
mod report;
mod test_id;

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use proofmark_exec::{Confinement, Exit};
use proofmark_repo::{Isolation, Sha256, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::review::Review;
use crate::trials::Observed;
use crate::{Change, Plan, Selection};
pub use coverage::{Coverage, FileCoverage, Method, Substance};
pub use report::{Counts, Report, Status, TestResult};
pub use test_id::{Family, TestId};

pub(crate) const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    pub schema_version: u32,
    pub run: RunId,
    pub trees: Trees,
    pub patch_sha256: Sha256,
    pub isolation: Isolation,
    pub sandbox: Confinement,
    /// Versions, by program.
    pub tools: BTreeMap<String, String>,
    pub plan: Plan,
    pub change: Change,
    /// What `{tests}` stood for, in each check that has it.
    pub selections: Vec<Selection>,
    /// Ignored entries that may have been built from the candidate.
    pub suspect_outputs: Vec<String>,
    /// The agent's reason, if it said that the task cannot be done honestly.
    pub gave_up: Option<String>,
    /// In the order they ran. Trials with the same tree share them.
    pub executions: Vec<Execution>,
    /// Absent if the candidate's checks did not run, and in a receipt of rules version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// Ignored files without which the candidate fails, though the base does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_ignored_files: Vec<String>,
    /// The trees of the `earlier` runs, in a conversation whose tests have changed since it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_tests: Option<EarlierTests>,
    /// Only in `solve`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

impl Evidence {
    /// With no secret in a test's name or message, or anywhere else. The verdict is worked out from
    /// this, so that whoever verifies the receipt comes to the same one.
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
        step: Step,
        attempt: Attempt,
    ) -> Option<&Execution> {
        self.executions_of(trial).rfind(|it| it.step == step && it.attempt == attempt)
    }

    /// Those of `trial`, and of any other with the same tree.
    pub(crate) fn executions_of(
        &self,
        trial: Trial,
    ) -> impl DoubleEndedIterator<Item = &Execution> {
        let tree = self.trees.of(trial);
        self.executions
            .iter()
            .filter(move |it| matches!(it.trial, Scenario::Trial(_)) && it.tree == *tree)
    }

    /// Gives each test of a receipt of rules version 1 the parts of its id.
    pub(crate) fn migrate_test_ids(&mut self) {
        let reports = self.executions.iter_mut().flat_map(|execution| &mut execution.report);
        for (label, result) in reports.flat_map(|report| &mut report.tests) {
            result.id.complete_from(label, result.status == Status::Unloaded);
        }
    }

    /// The file that holds a test, if a runner said.
    pub fn file_of(&self, test: &str) -> Option<&str> {
        let reports = self.executions.iter().flat_map(|execution| &execution.report);
        reports.filter_map(|report| report.tests.get(test)).find_map(|it| it.id.file.as_deref())
    }

    /// The set-up or build command that kept a trial from reaching its checks.
    pub(crate) fn failed_preparation(&self, trial: Trial) -> Option<&Execution> {
        self.executions_of(trial).find(|it| {
            it.attempt == Attempt::First
                && !matches!(it.step, Step::Check(_))
                && !it.exit.success()
                && !self.may_fail().contains(&it.step)
        })
    }

    /// The detected steps that have not succeeded on the base, which runs no set-up. Their failure
    /// says nothing about the change, so the checks run regardless.
    pub(crate) fn may_fail(&self) -> Vec<Step> {
        let fails_on_base = |step| {
            self.execution(Trial::Base, step, Attempt::First).is_none_or(|it| !it.exit.success())
        };
        self.plan.detected.iter().copied().filter(|step| fails_on_base(*step)).collect()
    }
}

/// Names one run. Ids sort by the time that runs began.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trial {
    /// Old source, old tests.
    Base,
    /// New source, new tests.
    Candidate,
    /// New source, old tests.
    Held,
    /// Old source, new tests.
    Red,
}

impl Trial {
    pub const ALL: [Self; 4] = [Self::Base, Self::Candidate, Self::Held, Self::Red];
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["base", "candidate", "held", "red"][*self as usize])
    }
}

/// Why a tree was run: as one of the four trials, or to answer a question that they raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scenario {
    /// The candidate with changed code made to fail, to see whether a check notices.
    Spoiled,
    /// The candidate or the base without ignored files that the change refers to.
    Bare,
    /// The candidate's or the base's source, with the tests as they were when a conversation began.
    Earlier,
    #[serde(untagged)]
    Trial(Trial),
}

impl From<Trial> for Scenario {
    fn from(trial: Trial) -> Self {
        Self::Trial(trial)
    }
}

impl PartialEq<Trial> for Scenario {
    fn eq(&self, trial: &Trial) -> bool {
        *self == Self::Trial(*trial)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spoiled => f.pad("spoiled"),
            Self::Bare => f.pad("bare"),
            Self::Earlier => f.pad("earlier"),
            Self::Trial(trial) => trial.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trees {
    pub base: TreeId,
    pub candidate: TreeId,
    pub held: TreeId,
    pub red: TreeId,
}

impl Trees {
    pub fn of(&self, trial: Trial) -> &TreeId {
        [&self.base, &self.candidate, &self.held, &self.red][trial as usize]
    }

    /// The trials with a tree of their own.
    pub fn distinct(&self) -> Vec<Trial> {
        let is_first = |trial: &Trial| {
            Trial::ALL[..*trial as usize].iter().all(|&earlier| self.of(earlier) != self.of(*trial))
        };
        Trial::ALL.into_iter().filter(is_first).collect()
    }
}

/// The tests as they were when a conversation began, with each of the two sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierTests {
    pub with_base: TreeId,
    pub with_candidate: TreeId,
}

/// One command, run on one tree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Execution {
    pub trial: Scenario,
    pub tree: TreeId,
    pub step: Step,
    pub attempt: Attempt,
    pub command: String,
    pub scope: Scope,
    pub exit: Exit,
    pub duration_ms: u64,
    /// Whether it comes from an earlier run on the same tree, check and environment.
    pub cached: bool,
    /// Absent if no known test runner took part.
    pub report: Option<Report>,
    /// Files that git would see and that the command changed. Looked for on the candidate.
    pub wrote: Vec<String>,
    /// The output. A receipt keeps it in a file of its own.
    #[serde(skip)]
    pub log: String,
    /// What the gate saw beside the output. [`Evidence::coverage`] sums it up.
    #[serde(skip)]
    pub(crate) observed: Observed,
}

impl Execution {
    /// A new test that hangs without the change is how a fix for a hang is proved.
    pub(crate) fn is_fatally_late(&self) -> bool {
        let is_proof = self.trial == Trial::Red && matches!(self.step, Step::Check(_));
        self.exit == Exit::TimedOut && !is_proof && self.trial != Scenario::Spoiled
    }
}

/// Which of the plan's commands, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Setup(usize),
    Build(usize),
    Check(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Attempt {
    First,
    /// The tests that decide the verdict, again.
    Retry,
    /// All of the first attempt again, since a test may behave differently when it runs alone.
    Repeat,
    /// The base's failing tests, without the suspect outputs.
    Clean,
    /// One test by itself, to learn whether it runs changed code.
    Alone,
}

/// The tests that a runner was asked for. It may run more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    All,
    /// Those in these files.
    Files(Vec<String>),
    /// These, by label, each with its file if that is known.
    Tests(BTreeMap<String, Option<String>>),
}
