//! Decides the status of each requirement in a contract, keeping what was measured apart from what
//! a model judged.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProvingTest, VerdictBuilder};
use crate::review::{Requirement, RequirementEvidence, Review};
use crate::{AttemptKind, Evidence, Execution, TestStatus};

const PROBE_FAILS: &str = "Its probe fails with the change.";

/// One requirement with its status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequirementResult {
    pub requirement: Requirement,
    /// Whether the requirement is met, and how that is known.
    pub standing: RequirementStatus,
    /// A sentence that explains the status.
    pub basis: String,
}

/// Whether a requirement is met, and how that is known. `uncovered` means that there is no valid
/// evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequirementStatus {
    /// The gate ran a test or a probe that shows it.
    Measured,
    /// A model read the diff and says that it is met.
    Judged,
    /// A verifier's blocking finding says that it is not met.
    Unmet,
    Uncovered,
}

impl fmt::Display for RequirementStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Measured => "measured",
            Self::Judged => "judged",
            Self::Unmet => "unmet",
            Self::Uncovered => "uncovered",
        })
    }
}

pub(super) fn of(
    evidence: &Evidence,
    review: &Review,
    builder: &VerdictBuilder,
) -> Vec<RequirementResult> {
    let Some(contract) = &review.contract else { return Vec::new() };
    let tree = &evidence.trees.candidate;
    let entry = |requirement: &Requirement| {
        let objection = review.findings_for(tree).find(|objection| {
            objection.requirement.as_ref() == Some(&requirement.id)
                && builder.findings.iter().any(|it| it.blocking && it.id == objection.id())
        });
        let examination = review.report_for(tree);
        let covers = examination.into_iter().flat_map(|it| &it.coverage);
        let covers = covers.filter(|it| it.requirement == requirement.id);
        let is_change = contract.asks_for_change(requirement);
        let weighed = covers.map(|it| it.by.status(is_change, evidence, &builder.proof));
        let (standing, basis) = match (objection, examination) {
            (Some(objection), _) => (RequirementStatus::Unmet, objection.summary.clone()),
            (None, None) => {
                (RequirementStatus::Uncovered, "No verifier has examined this tree.".into())
            }
            // A failing probe outweighs any other evidence for the requirement.
            (None, Some(it)) if it.failing_probe_for(&requirement.id).is_some() => {
                (RequirementStatus::Uncovered, PROBE_FAILS.into())
            }
            (None, Some(_)) => weighed.min_by_key(|(standing, _)| *standing as u8).unwrap_or((
                RequirementStatus::Uncovered,
                "The verifier found no test, probe or line of the diff for it.".into(),
            )),
        };
        RequirementResult { requirement: requirement.clone(), standing, basis }
    };
    contract.requirements.iter().map(entry).collect()
}

impl RequirementEvidence {
    /// The status that this evidence gives a requirement, and why. If `is_change` is set, the
    /// requirement asks for new behaviour, so a test or probe must fail without the change.
    pub fn status(
        &self,
        is_change: bool,
        evidence: &Evidence,
        proof: &[ProvingTest],
    ) -> (RequirementStatus, String) {
        let measured = |words: String| (RequirementStatus::Measured, words);
        let uncovered = |words: String| (RequirementStatus::Uncovered, words);
        match self {
            RequirementEvidence::Citation { path, .. } => {
                (RequirementStatus::Judged, format!("The verifier read the diff of `{path}`."))
            }
            RequirementEvidence::Test(test)
                if proof.iter().any(|proving_test| proving_test.subject == *test) =>
            {
                measured(format!("`{test}` goes from red to green."))
            }
            RequirementEvidence::Test(test) if !passes(evidence, test) => {
                uncovered(format!("`{test}` is not among the tests that passed."))
            }
            RequirementEvidence::Test(test) if is_change => {
                uncovered(format!("`{test}` does not fail without the change, or runs none of it."))
            }
            RequirementEvidence::Test(test) => measured(format!("`{test}` still passes.")),
            RequirementEvidence::Probe(probe) => {
                let is_current = [&evidence.trees.red, &evidence.trees.base]
                    .contains(&&probe.base.tree)
                    && probe.candidate.tree == evidence.trees.candidate;
                match (probe.base.passed(), probe.candidate.passed()) {
                    _ if !is_current => uncovered("Its probe ran on other trees.".into()),
                    (_, false) => uncovered(PROBE_FAILS.into()),
                    (false, true) => measured("A probe goes from red to green.".into()),
                    _ if is_change => uncovered("Its probe passes without the change.".into()),
                    _ => measured("A probe passes with the change and without it.".into()),
                }
            }
        }
    }
}

fn passes(evidence: &Evidence, test: &str) -> bool {
    let is_candidate =
        |it: &&Execution| it.tree == evidence.trees.candidate && it.attempt == AttemptKind::First;
    evidence.executions.iter().filter(is_candidate).any(|execution| {
        let result = execution.report.as_ref().and_then(|report| report.tests.get(test));
        result.is_some_and(|result| result.status == TestStatus::Passed)
            || execution.command == test && execution.exit.success()
    })
}
