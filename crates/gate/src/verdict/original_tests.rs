//! Findings for tests that an earlier turn of a conversation edited, and whose original version
//! this change breaks.

use super::comparison::CheckComparison;
use super::results::{CheckResults, TestState};
use crate::{ExecutionPurpose, Finding, FindingKind, TestStatus, Trial};

pub fn findings(check: &CheckComparison) -> Vec<Finding> {
    let Some(trees) = &check.evidence.earlier_tests else { return Vec::new() };
    let [before, after] = [&trees.with_base, &trees.with_candidate].map(|tree| {
        let runs = check
            .evidence
            .executions
            .iter()
            .filter(|it| it.trial == ExecutionPurpose::Earlier && it.tree == *tree);
        CheckResults::of(runs, check.step())
    });
    let passed = before.tests().filter(|(_, it)| it.status == TestStatus::Passed);
    let mut broken: Vec<_> =
        passed.filter_map(|(label, it)| Some((label, after.test(label, &it.id)?))).collect();
    if before.report().is_none() && before.exit().state == TestState::Passed {
        broken.push((&check.check.command, after.exit()));
    }
    let (rows, candidate) = (check.rows(), check.on(Trial::Candidate));
    // Only real failures count. An original test that no longer loads uses a name that has since
    // gone, which is not a change of behaviour.
    let findings = broken.into_iter().filter(|(_, seen)| seen.state == TestState::Failed).filter_map(|(label, seen)| {
        let (kind, since) = match rows.iter().find(|row| row.label == label) {
            Some(row) if row.candidate.is_red() => return None,
            Some(row) if row.is_red_to_green() && row.red.state == TestState::Failed => (FindingKind::ExpectationChanged, "It has since been edited to expect the new behaviour."),
            _ if candidate.has(label) || candidate.report().is_none() => (FindingKind::TestWeakened, "An earlier turn edited it, so that it no longer notices."),
            _ => (FindingKind::TestWeakened, "An earlier turn removed it."),
        };
        let detail = format!("As it was when the conversation began, it passes without the change and fails with it. {since}");
        Some(Finding::new(kind, label, detail).with_output(seen.output))
    });
    findings.collect()
}
