//! Explains a verdict in the debug log.
//!
//! Messages and output are never logged, since they quote files and models. The receipt has them.

use tracing::debug;

use super::classify_test::TestClassification;
use super::{TestRow, Verdict};
use crate::Finding;

/// Logs a test's state in each trial and its classification, unless the change neither
/// touched nor affected it.
pub fn classified(row: &TestRow, class: TestClassification) {
    if class != TestClassification::Unremarkable
        || row.base.state != row.candidate.state
        || row.edit.is_some()
    {
        debug!(
            test = row.label,
            base = ?row.base.state,
            candidate = ?row.candidate.state,
            held = ?row.held.state,
            red = ?row.red.state,
            edit = ?row.edit,
            ?class,
            "classified a test"
        );
    }
}

/// Logs each finding, proving test and requirement, and then the outcome.
pub fn verdict(verdict: &Verdict) {
    for finding in &verdict.findings {
        debug!(
            id = %finding.id,
            subject = loggable_subject(finding),
            blocking = finding.blocking,
            waived = finding.waived,
            excused_by_verifier = finding.is_excused(),
            "finding"
        );
    }
    for test in &verdict.proof {
        debug!(test = test.subject, strength = ?test.strength, "proof");
    }
    for it in &verdict.ledger {
        debug!(id = it.requirement.id, status = %it.standing, "requirement");
    }
    debug!(
        run = %verdict.run,
        tree = %verdict.tree,
        outcome = ?verdict.outcome,
        proved = verdict.proved,
        reason = verdict.reason,
        "verdict"
    );
}

/// The finding's subject, unless a model or the user wrote it.
fn loggable_subject(finding: &Finding) -> Option<&str> {
    (!finding.kind.is_from_a_verifier()).then_some(&finding.subject)
}
