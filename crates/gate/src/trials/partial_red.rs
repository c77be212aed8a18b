//! Runs the `red` trial on only the tests that the change adds or edits.
//!
//! `red` matters for an old, unedited test only if that test fails in `held`, or as one more proof.
//! So the partial result is kept only if `held` is green and the change is proved without the rest.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::debug;

use super::first_runs::shortcut_threshold;
use super::runner::{TrialRunner, TrialSpec};
use crate::verdict::{CheckComparison, TestState};
use crate::{AttemptKind, Evidence, Execution, Result, TestScope, TestStatus, Trial, verdict};

/// Runs part of `whole`, the usual spec for `red`. `None` if all of it is needed.
pub fn run(
    runner: &TrialRunner,
    whole: &TrialSpec,
    evidence: &Evidence,
) -> Result<Option<Vec<Execution>>> {
    let is_green = |trial| evidence.executions_of(trial).all(Execution::is_green);
    let is_applicable = whole.trial == Trial::Red && runner.settings.has_shortcuts;
    if !(is_applicable && is_green(Trial::Candidate) && is_green(Trial::Held)) {
        return Ok(None);
    }
    let mut spec = TrialSpec::new(Trial::Red, &whole.tree, AttemptKind::First);
    for (check, (index, scope)) in CheckComparison::all(evidence).zip(&whole.checks) {
        spec.checks.push((*index, new_and_edited(&check).unwrap_or_else(|| scope.clone())));
    }
    if spec.checks == whole.checks {
        return Ok(None);
    }
    let done = runner.run(&spec)?;
    let has = |status| done.iter().flat_map(Execution::tests).any(|(_, it)| it.status == status);
    let suffices = has(TestStatus::Failed) && !has(TestStatus::Unloaded);
    debug!(suffices, "ran `red` on the new and edited tests");
    Ok(suffices.then_some(done))
}

/// `None` if the check is quick, cannot choose tests, has none such, or lost a test that `held` has.
fn new_and_edited(check: &CheckComparison) -> Option<TestScope> {
    let (candidate, held) = (check.on(Trial::Candidate), check.on(Trial::Held));
    let is_worthwhile = Duration::from_millis(candidate.first?.duration_ms) >= shortcut_threshold()
        && !check.check.must_pass
        && !candidate.report()?.runners.is_empty()
        && held.tests().all(|(label, it)| candidate.status_of(label) == Some(it.status));
    let rows = check.rows();
    let wanted =
        rows.iter().filter(|row| row.edit.is_some() || row.held.state == TestState::Missing);
    let tests =
        BTreeMap::from_iter(wanted.map(|row| (row.new_label.to_owned(), row.new_id.file.clone())));
    (is_worthwhile && !tests.is_empty()).then_some(TestScope::Tests(tests))
}

/// Whether the whole of `red` could add no more to the verdict than further proving tests. A test
/// that does not pass by itself on the candidate may have failed here for lack of the others.
pub fn gives_the_full_verdict(evidence: &Evidence) -> bool {
    let is_partial = |it: &Execution| {
        it.attempt == AttemptKind::First && matches!(it.scope, TestScope::Tests(_))
    };
    if !evidence.executions_of(Trial::Red).any(is_partial) {
        return true;
    }
    let is_plain = |check: CheckComparison| {
        // A case that the source renames is followed by its result in `red`.
        let mut old = check.on(Trial::Base).tests();
        old.all(|(label, _)| check.on(Trial::Candidate).has(label))
            && !check.on(Trial::Candidate).retry_disagrees()
    };
    CheckComparison::all(evidence).all(is_plain) && verdict(evidence).is_strongly_proved()
}
