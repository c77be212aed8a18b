//! Collects the results of the rules, and builds the verdict from them.

use std::collections::HashSet;

use super::proof::PotentialProof;
use super::{
    ProvingTest, RULES_VERSION, RequirementResult, UntestedCounts, Verdict, VerdictOutcome,
};
use crate::evidence::SCHEMA_VERSION;
use crate::{Evidence, Finding, TestCounts};

/// The findings, proof and notes that the rules have produced so far.
#[derive(Default)]
pub struct VerdictBuilder {
    pub findings: Vec<Finding>,
    /// Tests that go from red to green, until `proof::select` decides which of them move to
    /// `proof`.
    pub potential_proof: Vec<PotentialProof>,
    pub proof: Vec<ProvingTest>,
    pub tests: TestCounts,
    pub notes: Vec<String>,
    pub ledger: Vec<RequirementResult>,
}

impl VerdictBuilder {
    pub fn waive(&mut self, evidence: &Evidence) {
        for id in &evidence.plan.waivers {
            if !self.findings.iter().any(|finding| finding.id == *id) {
                self.notes.push(format!("The waiver {id} matches no finding that can be waived."));
            }
            for finding in self.findings.iter_mut().filter(|finding| finding.id == *id) {
                (finding.waived, finding.blocking) = (true, false);
            }
        }
    }

    pub fn finish(mut self, evidence: &Evidence) -> Verdict {
        let (mut ids, mut subjects) = (HashSet::new(), HashSet::new());
        self.findings.retain(|finding| ids.insert(finding.id.clone()));
        self.proof.sort_by_key(|proving_test| proving_test.strength);
        self.proof.retain(|proving_test| subjects.insert(proving_test.subject.clone()));
        let verdict = Verdict {
            schema_version: SCHEMA_VERSION,
            rules_version: RULES_VERSION,
            run: evidence.run.clone(),
            outcome: VerdictOutcome::SubmissionGateRejection,
            reason: String::new(),
            proved: false,
            base_tree: evidence.trees.base.clone(),
            tree: evidence.trees.candidate.clone(),
            patch_sha256: evidence.patch_sha256.clone(),
            blockers: Vec::new(),
            findings: self.findings,
            proof: self.proof,
            tests: self.tests,
            untested: evidence.coverage.as_ref().map(UntestedCounts::of),
            notes: self.notes,
            review: evidence.review.as_ref().and_then(|it| it.basis),
            ledger: self.ledger,
        };
        let verdict = verdict.with_outcome();
        super::log::verdict(&verdict);
        verdict
    }
}
