//! The [`Verdict`] type, and how its outcome and first line follow from its findings.

use std::collections::HashSet;

use proofmark_repo::{Sha256, TreeId};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::test_findings::list_briefly;
use super::{RequirementResult, UntestedCounts};
use crate::review::ReviewBasis;
use crate::{Finding, FindingKind, RunId, TestCounts};

/// Whether a change is accepted, and why. A receipt stores it as `verdict.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename = "verdict")]
#[schemars(transform = require_type_tag)]
pub struct Verdict {
    pub schema_version: u32,
    /// The version of the rules that produced this verdict.
    #[serde(default = "first_rules")]
    pub rules_version: u32,
    pub run: RunId,
    pub outcome: VerdictOutcome,
    /// The verdict's first line, such as "proved by 2 tests" or "1 regression".
    pub reason: String,
    /// Whether the change is accepted, and some test or check that runs it fails without it and
    /// passes with it.
    pub proved: bool,
    pub base_tree: TreeId,
    pub tree: TreeId,
    pub patch_sha256: Sha256,
    /// Each blocking finding, as `kind: subject`.
    pub blockers: Vec<String>,
    pub findings: Vec<Finding>,
    /// The tests and checks that prove the change, strongest first.
    pub proof: Vec<ProvingTest>,
    /// The candidate's test counts. A check with no per-test results counts as one test.
    pub tests: TestCounts,
    /// How much of the change no check ran. Absent if that was not measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untested: Option<UntestedCounts>,
    /// Notes on the limits of the evidence.
    pub notes: Vec<String>,
    /// What a verifier held the patch to. Absent for the gate alone, and for a team.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewBasis>,
    /// The status of each requirement that a scout or a verifier listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ledger: Vec<RequirementResult>,
}

fn first_rules() -> u32 {
    1
}

/// Adds the `type` tag to the schema, since schemars leaves out the tag of a struct.
fn require_type_tag(schema: &mut Schema) {
    let tagged = json!({"properties": {"type": {"const": "verdict"}}, "required": ["type"]});
    schema.insert("allOf".into(), json!([tagged]));
}

/// Whether the gate accepts or rejects the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerdictOutcome {
    Accepted,
    SubmissionGateRejection,
}

/// A test or check that fails without the change and passes with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProvingTest {
    pub subject: String,
    pub strength: ProofStrength,
}

/// How a proving test failed without the change, from the strongest proof to the weakest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ProofStrength {
    /// The test ran and failed.
    TestFailed,
    /// The check has no per-test results, and exited with an error.
    CheckFailed,
    /// The test's file did not import or compile.
    DidNotLoad,
}

impl Verdict {
    pub fn is_accepted(&self) -> bool {
        self.outcome == VerdictOutcome::Accepted
    }

    /// Whether some proving test ran and failed without the change.
    pub(crate) fn is_strongly_proved(&self) -> bool {
        self.proof.first().is_some_and(|it| it.strength == ProofStrength::TestFailed)
    }

    /// This verdict as it applies to the tree `current`. If that is not the judged tree, the
    /// evidence is stale and the result is a rejection. `differing` lists the files known to differ
    /// between the two.
    pub fn applied_to(mut self, current: &TreeId, differing: &[String]) -> Self {
        if *current == self.tree {
            return self;
        }
        tracing::debug!(judged = %self.tree, %current, "the evidence is stale");
        let files = if differing.is_empty() {
            String::new()
        } else {
            format!(" They differ in {}.", list_briefly(differing))
        };
        let detail = format!(
            "The evidence is for tree {}, but the working tree is {}.{files}",
            self.tree.short(),
            current.short()
        );
        self.findings.push(Finding::new(FindingKind::StaleEvidence, "the working tree", detail));
        self.with_outcome()
    }

    /// Computes the fields that follow from the findings and the proof: `blockers`, `outcome`,
    /// `proved` and `reason`.
    pub(super) fn with_outcome(mut self) -> Self {
        self.findings.sort_by_key(|finding| (!finding.blocking, finding.kind));
        let blocking = self.findings.iter().filter(|finding| finding.blocking);
        self.blockers = blocking.map(|it| format!("{}: {}", it.kind, it.subject)).collect();
        let accepted = self.blockers.is_empty();
        self.outcome = if accepted {
            VerdictOutcome::Accepted
        } else {
            VerdictOutcome::SubmissionGateRejection
        };
        self.proved = accepted && !self.proof.is_empty();

        let mut reasons = Vec::from_iter(accepted.then(|| self.describe_proof()));
        let shown = self.findings.iter().filter(|finding| {
            let weakens_the_claim = match finding.kind {
                FindingKind::ExpectationChanged => true,
                FindingKind::TestLoosened
                | FindingKind::CheckLoosened
                | FindingKind::StaticError
                | FindingKind::BrokenImport
                | FindingKind::TestRemoved
                | FindingKind::SecretAdded => accepted,
                _ => false,
            };
            finding.blocking || weakens_the_claim && !finding.waived
        });
        let shown = Vec::from_iter(shown);
        reasons.extend(
            shown
                .chunk_by(|a, b| a.kind == b.kind)
                .map(|same| same[0].kind.counted(things_in(same))),
        );
        let count = |is: fn(&&Finding) -> bool| self.findings.iter().filter(is).count();
        let passed = [(count(|it| it.waived), "waived"), (count(|it| it.is_excused()), "judged")];
        let excused =
            if accepted { count(|it| it.kind == FindingKind::PreexistingFailure) } else { 0 };
        reasons.extend(
            (excused > 0)
                .then(|| format!("{} excused", FindingKind::PreexistingFailure.counted(excused))),
        );
        reasons.extend(passed.iter().filter(|it| it.0 > 0).map(|(n, how)| format!("{n} {how}")));
        // "Nothing proves the change" is followed by a semicolon. After a comma, the rest would
        // read as further things that are not proved.
        let unproved = (accepted && !self.proved && reasons.len() > 1).then(|| reasons.remove(0));
        let untested =
            self.untested.filter(|_| accepted).into_iter().flat_map(UntestedCounts::describe);
        self.reason = unproved
            .into_iter()
            .chain([reasons.join(", ")])
            .chain(untested)
            .chain(self.review.filter(|_| accepted).map(|it| it.describe().into()))
            .collect::<Vec<_>>()
            .join("; ");
        self
    }

    fn describe_proof(&self) -> String {
        let Some(best) = self.proof.first().map(|proving_test| proving_test.strength) else {
            return "checks pass, but nothing proves the change".into();
        };
        let count = self.proof.iter().filter(|proving_test| proving_test.strength == best).count();
        let plural = if count == 1 { "" } else { "s" };
        match best {
            ProofStrength::TestFailed => format!("proved by {count} test{plural}"),
            ProofStrength::CheckFailed => format!("proved by {count} check{plural}"),
            ProofStrength::DidNotLoad => format!("weakly proved by {count} test{plural}"),
        }
    }
}

/// How many tests or files `findings` of one kind are about. One finding may group several tests,
/// and two linters may report one file.
fn things_in(findings: &[&Finding]) -> usize {
    match findings[0].kind {
        FindingKind::StaticError => {
            HashSet::<_>::from_iter(findings.iter().map(|it| &it.subject)).len()
        }
        _ => findings.iter().map(|it| it.tests.len().max(1)).sum(),
    }
}
