//! Runs other trials on idle processors while the candidate's tests run.
//!
//! A side trial has its own files, a low priority and no network but its own loopback, so it cannot
//! disturb the candidate. Having no network may change its results, though. They are therefore used
//! only if the candidate's own results, or a rerun with the network, bear them out.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;
use proofmark_repo::TrialOptions;
use tracing::debug;

use super::first_runs::shortcut_threshold;
use super::runner::{RunSettings, TrialRunner, TrialSpec};
use super::workspace_supply::WorkspaceSupply;
use super::{Gate, coverage};
use crate::change::is_manifest;
use crate::verdict::{CheckComparison, fails_alike};
use crate::{
    AttemptKind, Evidence, Execution, PlanStep, Result, TestScope, TestStatus, Trial, ecosystems,
    wrappers,
};

/// How long the side trial of `held` may outlast the candidate. A test may hang for lack of a
/// network, so the usual run takes over after that.
const GRACE: Duration = Duration::from_secs(30);

/// The side trials whose results can be used.
#[derive(Default)]
pub struct SideResults {
    /// Whether any side trial started, usable or not.
    pub has_started: bool,
    pub base: Option<Vec<Execution>>,
    held: Option<Vec<Execution>>,
    /// The first run of `red`, then the retries of its failing tests on the candidate and on `red`.
    red: Option<Vec<Execution>>,
}

impl SideResults {
    /// The executions for `spec`, if a side trial ran exactly that.
    pub fn take(&mut self, spec: &TrialSpec) -> Option<Vec<Execution>> {
        let done = if spec.trial == Trial::Held { self.held.take() } else { self.red.take() }?;
        let has_run = |(index, scope): &(usize, TestScope)| {
            done.iter().any(|it| {
                it.attempt == AttemptKind::First
                    && it.step == PlanStep::Check(*index)
                    && it.scope == *scope
            })
        };
        spec.checks.iter().all(has_run).then_some(done)
    }

    /// Drops the results that `candidate` does not bear out.
    fn confirmed_by(self, candidate: &[Execution]) -> Self {
        let agrees = |it: &Execution| agrees_with(it, candidate);
        let is_sound_red = |it: &Execution| match it.trial == Trial::Red {
            true => skips_no_more_than(it, candidate),
            false => agrees(it),
        };
        let confirmed = Self {
            has_started: self.has_started,
            base: self.base.filter(|it| it.iter().all(agrees)),
            held: self.held.filter(|it| it.iter().all(agrees)),
            red: self.red.filter(|it| it.iter().all(is_sound_red)),
        };
        let Self { base, held, red, .. } = &confirmed;
        debug!(
            base = base.is_some(),
            held = held.is_some(),
            red = red.is_some(),
            "usable side trials"
        );
        confirmed
    }
}

/// Runs `run_candidate`, and meanwhile the side trials. `needs_base` says that no cached base will
/// do, and `needs_proof` that the base could prove the change.
pub fn during(
    runner: &TrialRunner,
    evidence: &Evidence,
    affected: &TestScope,
    needs_base: bool,
    needs_proof: bool,
    run_candidate: impl FnOnce() -> Result<Vec<Execution>>,
) -> Result<(Vec<Execution>, SideResults)> {
    let Some(lists_tests) = is_worthwhile(runner, evidence)? else {
        return Ok((run_candidate()?, SideResults::default()));
    };
    let [of_base, of_held, of_red] = [(); 3].map(|()| runner.cancel.until(None));
    let options = TrialOptions { is_offline: true, ..runner.supply.options };
    let side =
        SideRunner { gate: runner.gate, settings: &runner.settings, options, evidence, affected };
    let has_red = evidence.trees.distinct().contains(&Trial::Red);
    // A partial base is expected to do, unless `red` turns out to prove nothing.
    let expects_partial = lists_tests && (has_red || !needs_proof);
    let (started, (running, candidate_ended)) = (Instant::now(), mpsc::channel::<()>());
    let (held_running, held_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let (side, of_base, of_held, of_red) = (&side, &of_base, &of_held, &of_red);
        let trials = scope.spawn(move || {
            if candidate_ended.recv_timeout(shortcut_threshold() / 5)
                != Err(RecvTimeoutError::Timeout)
            {
                return SideResults::default();
            }
            let early =
                (needs_base && !expects_partial).then(|| scope.spawn(|| side.base(of_base)));
            let held = side.held(of_held);
            drop(held_running);
            let red = has_red.then(|| side.red(of_red)).flatten();
            let is_proved = red
                .iter()
                .flatten()
                .flat_map(Execution::tests)
                .any(|(_, it)| it.status == TestStatus::Failed);
            let is_late = candidate_ended.try_recv() == Err(mpsc::TryRecvError::Disconnected);
            let base = match early {
                Some(early) => early.join().unwrap_or_else(|it| resume_unwind(it)),
                None => (needs_base && needs_proof && !is_proved && !is_late)
                    .then(|| side.base(of_base))
                    .flatten(),
            };
            SideResults { has_started: true, base, held, red }
        });
        let candidate = run_candidate();
        drop(running);
        // With the candidate's results at hand, `partial_red` is quicker than waiting.
        of_red.cancel();
        let has_results =
            candidate.as_ref().is_ok_and(|it| it.iter().any(|it| it.report.is_some()));
        if !has_results || started.elapsed() < shortcut_threshold() {
            of_base.cancel();
        } else {
            let _ = held_ended.recv_timeout(GRACE.max(started.elapsed()));
        }
        of_held.cancel();
        let results = trials.join().unwrap_or_else(|it| resume_unwind(it));
        let candidate = candidate?;
        let mut results = results.confirmed_by(&candidate);
        for done in [&mut results.base, &mut results.held] {
            if let Some(executions) = done
                && !is_the_same_online(runner, executions)?
            {
                debug!("dropping a side trial: a test in it needs the network");
                *done = None;
            }
        }
        Ok((candidate, results))
    })
}

/// Whether the tests that a side trial skipped or failed do so with the network too. The candidate
/// cannot bear that out, since the change may be why it skips or fails them.
fn is_the_same_online(runner: &TrialRunner, offline: &[Execution]) -> Result<bool> {
    for execution in offline {
        let doubtful =
            Vec::from_iter(execution.tests().filter(|(_, it)| it.status != TestStatus::Passed));
        let (PlanStep::Check(index), false) = (execution.step, doubtful.is_empty()) else {
            continue;
        };
        let files = doubtful.iter().map(|(label, it)| ((*label).clone(), it.id.file.clone()));
        let mut spec = TrialSpec::new(execution.trial, &execution.tree, AttemptKind::Retry);
        spec.checks.push((index, TestScope::Tests(files.collect())));
        let online = runner.run(&spec)?;
        let online = HashMap::<_, _>::from_iter(online.iter().flat_map(Execution::tests));
        if !doubtful
            .iter()
            .all(|(label, it)| online.get(label).is_some_and(|again| again.status == it.status))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the candidate's run shows what a side trial would cause if the two shared something
/// after all, such as a database behind a Unix socket: a flaky test, or a run that was cut short.
pub fn may_have_disturbed(evidence: &Evidence) -> bool {
    let is_cut_short = |it: &Execution| {
        !it.is_green()
            && !it.is_fatal_timeout()
            && it.report.as_ref().is_none_or(|it| !it.complete || it.counts().passed == 0)
    };
    let mut checks = evidence
        .executions_of(Trial::Candidate)
        .filter(|it| matches!(it.step, PlanStep::Check(_)) && it.attempt == AttemptKind::First);
    checks.any(is_cut_short) || CheckComparison::all(evidence).any(|it| it.has_flaky_test())
}

/// `None` if side trials are unsafe or would not save time. Otherwise, whether every check's runner
/// can leave tests out.
fn is_worthwhile(runner: &TrialRunner, evidence: &Evidence) -> Result<Option<bool>> {
    let workspaces = runner.gate.workspaces;
    // With other dependencies than the candidate's, a side trial may need the network where the
    // candidate's retry does not.
    let is_safe = runner.settings.has_shortcuts
        && runner.supply.allows_several()
        && !workspaces.host().has_shared_folders()
        && !evidence.change.files.iter().any(|file| is_manifest(file.path.as_ref()));
    if !is_safe || thread::available_parallelism().map_or(1, usize::from) < 2 {
        return Ok(None);
    }
    let mut lists_tests = true;
    for check in &evidence.plan.checks {
        let commands =
            wrappers::expand(workspaces.repository().store(), &evidence.trees.candidate, check)?;
        let used = Vec::from_iter(ecosystems::languages().filter(|it| it.is_run_by(&commands)));
        if used.iter().any(|it| it.compiles_slowly) {
            return Ok(None);
        }
        lists_tests &= check.must_pass
            || !used.is_empty() && used.iter().all(|it| !it.listing_runners.is_empty());
    }
    Ok(Some(lists_tests))
}

/// The parts of a [`TrialRunner`] that other threads can share.
struct SideRunner<'a> {
    gate: &'a Gate<'a>,
    settings: &'a RunSettings,
    options: TrialOptions<'a>,
    evidence: &'a Evidence,
    affected: &'a TestScope,
}

impl SideRunner<'_> {
    /// An error gives `None`. The usual run then meets it again, and reports it.
    fn run(&self, spec: &TrialSpec, cancel: &Cancel) -> Option<Vec<Execution>> {
        let supply = WorkspaceSupply::new(self.gate.workspaces, self.options);
        let runner = TrialRunner {
            gate: self.gate,
            supply,
            settings: self.settings.clone(),
            cancel,
            events: &|_| {},
        };
        (!cancel.is_cancelled()).then(|| runner.run(spec).ok())?
    }

    fn first(&self, trial: Trial, scope: &TestScope) -> TrialSpec {
        let plan = &self.evidence.plan;
        let mut spec = TrialSpec::first(trial, self.evidence.trees.of(trial), plan);
        spec.checks
            .iter_mut()
            .filter(|it| !plan.checks[it.0].must_pass)
            .for_each(|it| it.1 = scope.clone());
        spec
    }

    fn base(&self, cancel: &Cancel) -> Option<Vec<Execution>> {
        self.run(&self.first(Trial::Base, &TestScope::All), cancel)
    }

    fn held(&self, cancel: &Cancel) -> Option<Vec<Execution>> {
        let is_distinct = self.evidence.trees.distinct().contains(&Trial::Held);
        is_distinct.then(|| self.run(&self.first(Trial::Held, self.affected), cancel))?
    }

    /// Runs `red`, and then its failing tests on the candidate. If they pass there under the same
    /// conditions, it is not for lack of a network that they fail.
    fn red(&self, cancel: &Cancel) -> Option<Vec<Execution>> {
        let trees = &self.evidence.trees;
        let mut done = self.run(&self.first(Trial::Red, self.affected), cancel)?;
        let mut control = TrialSpec::new(Trial::Candidate, &trees.candidate, AttemptKind::Retry);
        let mut retry = TrialSpec::new(Trial::Red, &trees.red, AttemptKind::Retry);
        for first in done.iter().filter(|it| !it.is_green()) {
            let PlanStep::Check(index) = first.step else { return None };
            let failed =
                Vec::from_iter(first.tests().filter(|(_, it)| it.status == TestStatus::Failed));
            let has_unloaded = first.tests().any(|(_, it)| it.status == TestStatus::Unloaded);
            let files = failed.iter().map(|(label, it)| ((*label).clone(), it.id.file.clone()));
            let scope = TestScope::Tests(files.collect());
            retry.checks.push((index, scope.clone()));
            if failed.is_empty() || has_unloaded {
                // The same tests would have to run on the candidate in full. It is quicker to run
                // `red` again in the usual way, since it fails early.
                return None;
            } else if control.checks.is_empty() && coverage::are_one_test(&failed) {
                control
                    .ids
                    .extend(failed.iter().map(|(label, it)| ((*label).clone(), it.id.clone())));
                control.checks.push((index, scope));
            } else {
                control.checks.push((index, scope));
            }
        }
        // One test by itself also shows which changed lines it runs, which saves a later run.
        match control.checks.len() == 1 && !control.ids.is_empty() {
            true => control.attempt = AttemptKind::Alone,
            false => control.ids.clear(),
        }
        done.extend(self.run(&control, cancel)?);
        done.extend(self.run(&retry, cancel)?);
        Some(done)
    }
}

fn counterpart<'e>(execution: &Execution, candidate: &'e [Execution]) -> Option<&'e Execution> {
    candidate.iter().find(|it| it.step == execution.step)
}

/// Whether each test of `execution` has the result that it has on the candidate, or passes and is
/// gone from the candidate.
fn agrees_with(execution: &Execution, candidate: &[Execution]) -> bool {
    let Some(own) = counterpart(execution, candidate) else { return false };
    let (Some(report), Some(own_report)) = (&execution.report, &own.report) else {
        return execution.is_green() && execution.report.is_none() && own.report.is_none();
    };
    let is_same = |(label, result): (&String, &crate::TestResult)| match own_report.tests.get(label)
    {
        Some(own) if own.status == result.status => {
            result.status <= TestStatus::Passed || fails_alike(result, own)
        }
        _ => result.status == TestStatus::Passed,
    };
    let explains_exit =
        execution.exit.success() || report.counts().failed > 0 && execution.exit == own.exit;
    report.complete && explains_exit && execution.tests().all(is_same)
}

/// Whether a run of `red` ended by itself, and skipped only tests that the candidate skips too.
fn skips_no_more_than(execution: &Execution, candidate: &[Execution]) -> bool {
    let own = counterpart(execution, candidate).and_then(|it| it.report.as_ref());
    let is_skipped = |label: &String| {
        own.and_then(|it| it.tests.get(label)).is_some_and(|it| it.status == TestStatus::Skipped)
    };
    matches!(execution.exit, proofmark_exec::Exit::Code(_))
        && execution
            .tests()
            .all(|(label, it)| it.status != TestStatus::Skipped || is_skipped(label))
}
