//! A verifier's report on one tree, with the results that the gate got from running its probes.

use proofmark_exec::Exit;
use proofmark_repo::{Sha256, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingId, FindingKind};

/// What a verifier (a model that reviews the change) reported about one candidate tree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerifierReport {
    pub tree: TreeId,
    pub coverage: Vec<RequirementCoverage>,
    pub objections: Vec<VerifierFinding>,
    /// The verifier's doubts that neither a probe nor a quote from the task supports. They never
    /// block.
    pub notes: Vec<String>,
}

/// Links one requirement to the evidence that the verifier offers for it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RequirementCoverage {
    /// The requirement's id.
    pub requirement: String,
    pub by: RequirementEvidence,
    /// Whether the evidence is a probe that runs the task's own example.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_example: bool,
}

/// Evidence that a requirement is met.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequirementEvidence {
    /// The label of a test, or the command of a check, that the gate ran.
    Test(String),
    Probe(Box<Probe>),
    /// Lines of the diff. A model read them, and nothing was run.
    Citation {
        path: String,
        lines: String,
    },
}

/// A problem that a verifier found in the change. It blocks only if its probe fails or, when it has
/// no probe, if its quote really is in the task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerifierFinding {
    pub summary: String,
    /// The id of the unmet requirement, if the problem concerns one.
    pub requirement: Option<String>,
    /// The files that need repair.
    pub paths: Vec<String>,
    /// The line of the first of `paths` at which the problem is, in the candidate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// A quote from the task that the diff contradicts.
    pub quote: Option<String>,
    pub probe: Option<Probe>,
}

/// A verifier's shell script, with its results. The script is not part of the patch, and exits 0 if
/// the behaviour is right.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    pub script: String,
    /// The run without the change: on the base's source, with the candidate's tests. If
    /// those keep the script from working, it is the run on the base itself.
    pub base: ProbeRun,
    pub candidate: ProbeRun,
    /// Whether the probe failed on the candidate, and a second run on either tree had another result.
    /// It then shows nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_flaky: bool,
}

/// The result of running a probe on one tree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProbeRun {
    pub tree: TreeId,
    pub exit: Exit,
    pub output: String,
}

impl VerifierReport {
    /// A probe that was offered as evidence for `requirement` but fails on the candidate.
    pub fn failing_probe_for(&self, requirement: &str) -> Option<&Probe> {
        self.coverage.iter().filter(|it| it.requirement == requirement).find_map(|it| {
            match &it.by {
                RequirementEvidence::Probe(probe) if !probe.candidate.passed() => Some(&**probe),
                _ => None,
            }
        })
    }
}

impl RequirementCoverage {
    /// Whether this is the task's own example, and it does not fail without the change.
    pub fn is_unreproduced_example(&self) -> bool {
        self.is_example && matches!(&self.by, RequirementEvidence::Probe(it) if it.base.passed())
    }
}

impl VerifierFinding {
    pub fn id(&self) -> FindingId {
        FindingId::new(FindingKind::Review, &self.summary)
    }
}

impl Probe {
    /// Why the probe's results say nothing about the patch, if they do not.
    pub fn why_unusable(&self) -> Option<&'static str> {
        // A shell exits with these if it cannot run or cannot find a command.
        let did_not_start = |exit| matches!(exit, Exit::Code(126 | 127));
        match (self.base.exit, self.candidate.exit) {
            _ if self.is_flaky => Some("It is flaky: a second run gave another result."),
            (Exit::TimedOut, Exit::TimedOut) => {
                Some("It hangs on both. To show a hang, run the command under `timeout`.")
            }
            (old, new) if did_not_start(old) && did_not_start(new) => {
                Some("It is broken: on both, a command in it is missing.")
            }
            _ => None,
        }
    }

    /// A short name for a script, the same in every run.
    pub fn name_of(script: &str) -> String {
        format!("probe-{:.6}", Sha256::of(script.trim()).as_str())
    }
}

impl ProbeRun {
    pub fn passed(&self) -> bool {
        self.exit.success()
    }
}
