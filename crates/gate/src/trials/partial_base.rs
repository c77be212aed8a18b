//! Runs the `base` trial without the tests that pass on the candidate.
//!
//! Such a test cannot be a regression. The base is still asked for all its other tests, which finds
//! any that the change skips or makes vanish. The partial result is kept only if it shows nothing
//! of the kind and the change is proved without it. Otherwise the whole base runs, since a test may
//! behave differently without the others.

use std::collections::BTreeSet;
use std::time::Duration;

use tracing::debug;

use super::first_runs::shortcut_threshold;
use super::runner::{TrialRunner, TrialSpec};
use crate::verdict::CheckComparison;
use crate::{
    AttemptKind, Evidence, Execution, PlanStep, Result, SourceChangeKind, TestScope, TestStatus,
    Trial, ecosystems, verdict,
};

pub fn is_partial(executions: &[Execution]) -> bool {
    executions.iter().any(|it| matches!(it.scope, TestScope::Except(_)))
}

/// Whether a test that fails on the base could prove the change.
pub fn can_be_proved(evidence: &Evidence, substance: SourceChangeKind) -> bool {
    substance != SourceChangeKind::Comments
        && evidence.change.files.iter().any(|it| it.side.has_source())
}

/// Whether the candidate is green, and slow in a runner that can leave tests out.
pub fn may_suffice(evidence: &Evidence) -> bool {
    let is_slow = |it: &Execution| Duration::from_millis(it.duration_ms) >= shortcut_threshold();
    evidence.executions_of(Trial::Candidate).all(Execution::is_green)
        && evidence.executions_of(Trial::Candidate).any(|it| can_leave_out(it) && is_slow(it))
}

fn can_leave_out(execution: &Execution) -> bool {
    let lists_tests =
        |runner: &String| ecosystems::languages().any(|it| it.listing_runners.contains(&&**runner));
    execution
        .report
        .as_ref()
        .is_some_and(|it| !it.runners.is_empty() && it.runners.keys().all(lists_tests))
}

/// Adds a partial base to `evidence`, which has the other three trials. Returns false, and adds
/// nothing, if the whole base is needed. `cached` is the partial base of an earlier candidate.
pub fn run(
    runner: &TrialRunner,
    cached: Option<Vec<Execution>>,
    affected: &TestScope,
    needs_proof: bool,
    evidence: &mut Evidence,
) -> Result<bool> {
    let fails_in_red = evidence
        .executions_of(Trial::Red)
        .flat_map(Execution::tests)
        .any(|(_, it)| it.status == TestStatus::Failed);
    if needs_proof && !fails_in_red {
        debug!("running the whole base: only an old test that failed there can prove the change");
        return Ok(false);
    }
    let mut spec = TrialSpec::first(Trial::Base, &evidence.trees.base, &evidence.plan);
    for (index, scope) in &mut spec.checks {
        let candidate =
            evidence.execution(Trial::Candidate, PlanStep::Check(*index), AttemptKind::First);
        if let Some(candidate) =
            candidate.filter(|it| can_leave_out(it) && !evidence.plan.checks[*index].must_pass)
        {
            *scope = TestScope::Except(to_leave_out(candidate, affected, evidence));
        }
    }
    let is_reusable = |execution: &Execution| match (&execution.scope, execution.step) {
        (TestScope::Except(old), PlanStep::Check(index)) => {
            matches!(&spec.checks[index].1, TestScope::Except(new) if old.is_subset(new))
        }
        _ => true,
    };
    let executions = match cached.filter(|it| it.iter().all(is_reusable)) {
        Some(cached) => runner.announced(cached),
        None => runner.run_into_cache(&spec)?,
    };
    let before = evidence.executions.len();
    evidence.executions.extend(executions);
    super::random_labels::stabilize(&mut evidence.executions);
    let suffices = shows_nothing(evidence);
    if !suffices {
        debug!("running the whole base: a test fails, is skipped or vanished");
        evidence.executions.truncate(before);
    }
    Ok(suffices)
}

/// The tests that pass on the candidate. If only tests changed, the base is also `held`, and so has
/// to run the affected ones.
fn to_leave_out(
    candidate: &Execution,
    affected: &TestScope,
    evidence: &Evidence,
) -> BTreeSet<String> {
    let is_also_held = evidence.trees.held == evidence.trees.base;
    let passed = candidate.tests().filter(|(_, it)| it.status == TestStatus::Passed);
    let unneeded = passed.filter(|(_, it)| !is_also_held || !affected.may_include(&it.id));
    unneeded.map(|(label, _)| label.clone()).collect()
}

/// Whether `base` and `held` are green and agree with the candidate on every test that they ran.
fn shows_nothing(evidence: &Evidence) -> bool {
    let is_green = |trial| evidence.executions_of(trial).all(Execution::is_green);
    let agrees = |check: CheckComparison| {
        let (base, candidate) = (check.on(Trial::Base), check.on(Trial::Candidate));
        let runners =
            [base, candidate].map(|it| it.report().map(|it| Vec::from_iter(it.runners.keys())));
        let mut old_tests = base.tests().chain(check.on(Trial::Held).tests());
        runners[0] == runners[1]
            && old_tests.all(|(label, old)| candidate.status_of(label) == Some(old.status))
            && !check.has_flaky_test()
    };
    [Trial::Base, Trial::Candidate, Trial::Held].into_iter().all(is_green)
        && CheckComparison::all(evidence).all(agrees)
}

/// Whether the whole base could add no more to the verdict than further proving tests. This is
/// asked again after the retries and the coverage, either of which can undo the proof.
pub fn gives_the_full_verdict(evidence: &Evidence) -> bool {
    let Some(coverage) = evidence.coverage.as_ref().filter(|_| is_partial(&evidence.executions))
    else {
        return true;
    };
    shows_nothing(evidence)
        && (!can_be_proved(evidence, coverage.substance) || verdict(evidence).is_strongly_proved())
}
