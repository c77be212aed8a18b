//! The evidence that the roles of a `solve` or `review` run add to what the gate measured.
//!
//! Models wrote most of this data, so the verdict trusts none of it: each quote is looked up in the
//! task, and anything said about a tree other than the candidate is ignored.

mod contract;
mod defect;
mod verifier_report;

use proofmark_repo::TreeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingId, FindingKind};
pub use contract::{Contract, Requirement, RequirementKind, find_quote};
pub use defect::Defect;
pub use verifier_report::{
    Probe, ProbeRun, RequirementCoverage, RequirementEvidence, VerifierFinding, VerifierReport,
};

/// The part of the evidence that comes from a `solve` run's roles and from its user.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub task: String,
    /// What a verifier holds the patch to. Absent in a team run, which always holds it to the task,
    /// and in the receipts of earlier releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<ReviewBasis>,
    /// Whether the change was made outside the run, so that no worker can appeal. Each of the gate's
    /// own findings then counts as it does in `proofmark gate`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_standalone: bool,
    /// The task's requirements, each of which then needs evidence. A team's scout lists them, or
    /// else the first verifier.
    pub contract: Option<Contract>,
    /// How a team divided the task among its workers.
    pub assignments: Vec<Assignment>,
    /// The workers' edits outside their assigned paths.
    pub trespasses: Vec<OutOfScopeEdit>,
    /// Verifier findings carried over from earlier trees. Each blocks until its probe passes or a
    /// verifier dismisses it.
    pub standing: Vec<VerifierFinding>,
    /// The latest verifier report.
    pub examination: Option<VerifierReport>,
    /// The scripts of the probes in the reports on earlier trees.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_probes: Vec<String>,
    /// The findings that the user added.
    pub raised: Vec<UserFinding>,
    pub rulings: Vec<VerifierRuling>,
    /// Further keys, which the writer of the receipt stores beside the ones above. The gate keeps
    /// them unchanged, and the verdict never reads them.
    #[serde(flatten)]
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// What a verifier holds a patch to, beyond the project's checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewBasis {
    Task,
    /// No task was given, so the messages of the change's commits stand in for one.
    CommitMessages,
    /// There is no task, so the verifier looks only for old behaviour that broke.
    OldBehaviour,
    /// The user turned the review off.
    Off,
}

impl ReviewBasis {
    /// The clause that ends the first line of an accepting verdict.
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Task => "reviewed against the task",
            Self::CommitMessages => "reviewed against its commit messages",
            Self::OldBehaviour => "with no task, reviewed only for broken old behaviour",
            Self::Off => "nobody held the patch to the task",
        }
    }
}

/// One worker's part of the task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// Short, in lower-case letters, digits and hyphens.
    pub name: String,
    /// What to do, and what other workers rely on.
    pub goal: String,
    /// Files and folders from the repository's root, with no wildcards. `.` is everything.
    pub paths: Vec<String>,
    /// The assignments whose work this one starts from.
    #[serde(default)]
    pub after: Vec<String>,
}

/// A worker's edit to a file outside its assigned paths. The edit was left out of the patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutOfScopeEdit {
    pub assignment: String,
    pub path: String,
    /// The assignment that owns the path, if any.
    pub owner: Option<String>,
}

/// A finding that the user, or a program of theirs, added to the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UserFinding {
    pub text: String,
    pub paths: Vec<String>,
}

/// An independent verifier's decision on whether one finding should block one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VerifierRuling {
    pub finding: FindingId,
    pub tree: TreeId,
    /// Whether the finding should still block.
    pub stands: bool,
    /// A quote from the task that justifies the change.
    pub quote: Option<String>,
    pub reason: String,
}

impl Review {
    /// Whether a tree needs a verifier's report before it can be accepted.
    pub fn needs_verifier(&self) -> bool {
        self.contract.is_some() || self.basis.is_some_and(|it| it != ReviewBasis::Off)
    }

    /// The verifier's report, if it is about `tree`. A report on any other tree is stale.
    pub fn report_for(&self, tree: &TreeId) -> Option<&VerifierReport> {
        self.examination.as_ref().filter(|examination| examination.tree == *tree)
    }

    /// The verifier findings that apply to `tree`: those reported for it, and those carried over
    /// whose probe, if they have one, ran on it.
    pub fn findings_for(&self, tree: &TreeId) -> impl Iterator<Item = &VerifierFinding> {
        let tried_here =
            move |it: &&VerifierFinding| it.probe.iter().all(|it| it.candidate.tree == *tree);
        let fresh = self.report_for(tree).into_iter().flat_map(|it| &it.objections);
        fresh.chain(self.standing.iter().filter(tried_here))
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.clone().probes_mut().map(|probe| probe.clone()).collect()
    }

    pub(crate) fn probes_mut(&mut self) -> impl Iterator<Item = &mut Probe> {
        let examined = self.examination.iter_mut().flat_map(|examination| {
            let covering = examination.coverage.iter_mut().filter_map(|it| match &mut it.by {
                RequirementEvidence::Probe(probe) => Some(&mut **probe),
                _ => None,
            });
            covering.chain(examination.objections.iter_mut().flat_map(|it| &mut it.probe))
        });
        examined.chain(self.standing.iter_mut().flat_map(|it| &mut it.probe))
    }
}

impl UserFinding {
    pub fn id(&self) -> FindingId {
        FindingId::new(FindingKind::Review, &self.text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_that_the_gate_does_not_know_survive_a_round_trip() {
        let stored = json!({
            "task": "Fix it.", "contract": null, "assignments": [], "trespasses": [],
            "standing": [], "examination": null, "raised": [], "rulings": [],
            "empty": [], "nested": [{"count": 4160, "amount": 0.0013, "absent": null}],
        });
        let review: Review = serde_json::from_str(&stored.to_string()).unwrap();

        assert_eq!(Vec::from_iter(review.extra.keys()), ["empty", "nested"]);
        assert_eq!(serde_json::to_value(&review).unwrap(), stored);
    }
}
