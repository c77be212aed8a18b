//! Runs each of the four trials for the first time.
//!
//! The candidate runs first and in full. What it shows decides how much of the base and of `red`
//! has to run (`partial_base`, `partial_red`), and a slow candidate leaves time to run other trials
//! beside it (`side_trials`).

use std::time::Duration;

use tracing::debug;

use super::runner::{TrialRunner, TrialSpec};
use super::side_trials::{self, SideResults};
use super::{partial_base, partial_red};
use crate::{
    AttemptKind, Evidence, Execution, PlanStep, Result, SourceChangeKind, TestScope, Trial, change,
};

/// A check that is faster than this runs all of its tests in `held`, not only the affected ones.
/// That also exposes a new test file that tampers with other tests.
const QUICK_CHECK: Duration = Duration::from_secs(5);

/// A check that is expected to fail is taken to hang once it has run for this long, and for ten
/// times as long as the slowest command so far.
const MIN_HANG_TIMEOUT: Duration = Duration::from_secs(30);

/// How long the candidate's trial must take for shortcuts to be worth their own cost. Tests set the
/// variable, so that a small project takes them or a busy machine does not.
pub fn shortcut_threshold() -> Duration {
    let given = std::env::var("PROOFMARK_SHORTCUTS_AFTER_MS").ok().and_then(|it| it.parse().ok());
    Duration::from_millis(given.unwrap_or(1_500))
}

/// Runs each distinct trial tree once. Returns false if a timeout or a failed build leaves nothing
/// to compare.
pub fn run(
    runner: &mut TrialRunner,
    substance: SourceChangeKind,
    evidence: &mut Evidence,
) -> Result<bool> {
    let (gate, trees) = (runner.gate, evidence.trees.clone());
    let first = |trial: Trial| TrialSpec::first(trial, trees.of(trial), &gate.plan);
    let (mut partial, mut base) = match runner.cached_base()? {
        Some(cached) if partial_base::is_partial(&cached) => (Some(cached), None),
        cached => (None, cached.map(|it| runner.announced(it))),
    };
    runner.settings.may_fail = gate.plan.detected.clone();
    if base.is_none() && !runner.settings.has_shortcuts {
        base = Some(runner.run_into_cache(&first(Trial::Base))?);
    }
    let has_base = base.is_some();
    evidence.executions.extend(base.into_iter().flatten());
    // Until the base shows that a detected build fails there too, the build must succeed.
    runner.settings.may_fail = evidence.may_fail();
    runner.settings.may_fail.retain(|step| has_base || matches!(step, PlanStep::Setup(_)));

    let mut mixed = trees.distinct();
    mixed.retain(|trial| matches!(trial, Trial::Held | Trial::Red));
    let affected = match mixed.is_empty() && trees.held != trees.base {
        true => TestScope::Files(Vec::new()),
        false => change::affected_tests(gate.workspaces.repository(), evidence)?,
    };
    let next =
        mixed.first().map_or(Some(&trees.base).filter(|_| !has_base), |it| Some(trees.of(*it)));
    let needs_proof = partial_base::can_be_proved(evidence, substance);
    let (candidate, mut side) =
        side_trials::during(runner, evidence, &affected, !has_base, needs_proof, || {
            runner.run_and_prefetch(&first(Trial::Candidate), next)
        })?;
    runner.settings.had_side_trials = side.has_started;
    if runner.settings.has_shortcuts {
        runner.cache_as_base(&trees.candidate, &candidate)?;
    }
    evidence.executions.extend(candidate);

    // The base can wait for `held` and `red` only if they may make most of it unnecessary.
    let is_base_deferred = !has_base && side.base.is_none() && partial_base::may_suffice(evidence);
    if !has_base && !is_base_deferred {
        run_whole_base(runner, &mut side, evidence)?;
    }
    let timed_out =
        |evidence: &Evidence| evidence.executions.iter().any(Execution::is_fatal_timeout);
    if timed_out(evidence) || evidence.failed_preparation(Trial::Candidate).is_some() {
        debug!("stopping the trials: a command timed out, or the candidate did not build");
        return Ok(false);
    }
    let slowest = evidence.executions.iter().map(|execution| execution.duration_ms).max();
    runner.settings.hang_timeout =
        Some(MIN_HANG_TIMEOUT.max(10 * Duration::from_millis(slowest.unwrap_or(0))));

    for trial in [Trial::Held, Trial::Red].into_iter().filter(|it| !mixed.contains(it)) {
        debug!(%trial, "skipping a trial whose tree has already been run");
    }
    for (place, &trial) in mixed.iter().enumerate() {
        let spec = mixed_spec(trial, &affected, evidence);
        // After the last trial, the next run is the base's, or usually a retry on the candidate.
        let last = if is_base_deferred { Trial::Base } else { Trial::Candidate };
        let executions = match side.take(&spec) {
            Some(done) => runner.announced(done),
            None if let Some(done) = partial_red::run(runner, &spec, evidence)? => done,
            None => runner
                .run_and_prefetch(&spec, Some(trees.of(*mixed.get(place + 1).unwrap_or(&last))))?,
        };
        evidence.executions.extend(executions);
    }
    if is_base_deferred
        && !partial_base::run(runner, partial.take(), &affected, needs_proof, evidence)?
    {
        run_whole_base(runner, &mut side, evidence)?;
    }
    Ok(!timed_out(evidence))
}

/// Adds the whole `base` trial. If a detected build turns out to fail there too, the candidate,
/// which stopped at that build, runs again without it.
fn run_whole_base(
    runner: &mut TrialRunner,
    side: &mut SideResults,
    evidence: &mut Evidence,
) -> Result<()> {
    let (plan, trees) = (&runner.gate.plan, evidence.trees.clone());
    runner.settings.may_fail = plan.detected.clone();
    let base = match side.base.take() {
        Some(done) => runner.cache(&trees.base)?.keep(runner.announced(done))?,
        None => runner.run_into_cache(&TrialSpec::first(Trial::Base, &trees.base, plan))?,
    };
    evidence.executions.extend(base);
    runner.settings.may_fail = evidence.may_fail();
    let has_checks =
        evidence.execution(Trial::Candidate, PlanStep::Check(0), AttemptKind::First).is_some();
    if !has_checks && evidence.failed_preparation(Trial::Candidate).is_none() {
        evidence.executions.retain(|execution| execution.trial != Trial::Candidate);
        evidence.executions.extend(runner.run(&TrialSpec::first(
            Trial::Candidate,
            &trees.candidate,
            plan,
        ))?);
    }
    Ok(())
}

/// What `held` or `red` has to run, given the candidate's results.
fn mixed_spec(trial: Trial, affected: &TestScope, evidence: &Evidence) -> TrialSpec {
    let mut spec = TrialSpec::first(trial, evidence.trees.of(trial), &evidence.plan);
    for (index, scope) in &mut spec.checks {
        let seen =
            evidence.execution(Trial::Candidate, PlanStep::Check(*index), AttemptKind::First);
        let is_quick = seen.is_some_and(|it| Duration::from_millis(it.duration_ms) < QUICK_CHECK);
        // A check that is judged by its exit status must run in full, or the statuses cannot be
        // compared.
        let whole =
            evidence.plan.checks[*index].must_pass || seen.is_none_or(|it| it.report.is_none());
        if !(whole || is_quick && trial == Trial::Held) {
            *scope = affected.clone();
        }
    }
    spec
}
