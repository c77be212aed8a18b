//! Collects the results of the rules, and builds the verdict from them.

use std::collections::HashSet;

use super::proof::Claim;
use super::{LedgerEntry, Outcome, RULES_VERSION, Untested, Verdict, Witness};
use crate::evidence::SCHEMA_VERSION;
use crate::{Counts, Evidence, Finding};

/// The findings, proof and notes that the rules have produced so far.
#[derive(Default)]
pub struct Rulings {
    pub findings: Vec<Finding>,
    /// Tests that go from red to green, until `proof::select` decides which of them move to
    /// `proof`.
    pub claims: Vec<Claim>,
    pub proof: Vec<Witness>,
    pub tests: Counts,
    pub notes: Vec<String>,
    pub ledger: Vec<LedgerEntry>,
}

impl Rulings {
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

    pub fn conclude(mut self, evidence: &Evidence) -> Verdict {
        let (mut ids, mut subjects) = (HashSet::new(), HashSet::new());
        self.findings.retain(|finding| ids.insert(finding.id.clone()));
        self.proof.sort_by_key(|witness| witness.strength);
        self.proof.retain(|witness| subjects.insert(witness.subject.clone()));
        let verdict = Verdict {
            schema_version: SCHEMA_VERSION,
            rules_version: RULES_VERSION,
            run: evidence.run.clone(),
            outcome: Outcome::SubmissionGateRejection,
            reason: String::new(),
            proved: false,
            base_tree: evidence.trees.base.clone(),
            tree: evidence.trees.candidate.clone(),
            patch_sha256: evidence.patch_sha256.clone(),
            blockers: Vec::new(),
            findings: self.findings,
            proof: self.proof,
            tests: self.tests,
            untested: evidence.coverage.as_ref().map(Untested::of),
            notes: self.notes,
            ledger: self.ledger,
        };
        verdict.summed_up()
    }
}
