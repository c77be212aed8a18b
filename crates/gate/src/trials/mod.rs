//! Gathers the evidence: decides which trials run, on which tests, and which are run again.
//!
//! [`Gate::judge`] is the entry point, and `Gate::gather_evidence` lists the runs in order.
//! `runner` executes one trial. Most other modules here add one follow-up run or one safeguard.

mod cache;
mod coverage;
mod disk_space;
mod file_opens;
mod ignored_files;
mod installed_copies;
mod observations;
mod original_tests;
mod prefetch;
mod probe;
mod random_labels;
mod runner;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use proofmark_exec::Cancel;
use proofmark_repo::{IgnoredPath, Sha256, TreeId, Workspaces};
use tracing::debug;

use crate::change::{self, ChangedCode, SplitChange};
use crate::detect::TreeIndex;
use crate::evidence::SCHEMA_VERSION;
use crate::runners::trace::TraceRequest;
use crate::verdict::CheckComparison;
use crate::{
    AttemptKind, Check, Event, Evidence, Execution, ExecutionPurpose, Plan, PlanStep, Result,
    RunId, TestScope, Trial, Verdict, verdict,
};
pub(crate) use observations::Observations;
use prefetch::WorkspacePrefetcher;
use runner::{TrialRunner, TrialSpec};

/// A check that is faster than this runs all of its tests in `held`, not only the affected ones.
/// That also exposes a new test file that tampers with other tests.
const QUICK_CHECK: Duration = Duration::from_secs(5);

/// A check that is expected to fail is taken to hang once it has run for this long, and for ten
/// times as long as the slowest command on the base and candidate.
const MIN_HANG_TIMEOUT: Duration = Duration::from_secs(30);

/// Judges candidate trees against one base tree, using one plan.
pub struct Gate<'a> {
    workspaces: &'a Workspaces<'a>,
    run: RunId,
    plan: Plan,
    base: TreeId,
    base_time: SystemTime,
    /// The tree at the start of a conversation. Its tests must pass, as well as the base's.
    earlier: Option<TreeId>,
    uses_cache: bool,
}

/// The result of judging one change: its patch, the evidence and the verdict.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub patch: Vec<u8>,
    pub evidence: Evidence,
    pub verdict: Verdict,
}

impl Judgement {
    pub fn new(patch: Vec<u8>, evidence: Evidence) -> Self {
        Self { patch, verdict: verdict(&evidence), evidence }
    }
}

impl<'a> Gate<'a> {
    /// `base_time` is when the base was snapshotted. Ignored files older than that cannot have been
    /// built from a candidate.
    pub fn new(
        workspaces: &'a Workspaces<'a>,
        run: RunId,
        plan: Plan,
        base: TreeId,
        base_time: SystemTime,
    ) -> Self {
        Self { workspaces, run, plan, base, base_time, earlier: None, uses_cache: true }
    }

    /// Also checks candidates against the tests of `earlier`, a tree from before the base.
    pub fn with_earlier_tests(self, earlier: Option<TreeId>) -> Self {
        Self { earlier: earlier.filter(|it| *it != self.base), ..self }
    }

    /// Runs the `base` trial even if its results are cached.
    pub(crate) fn without_cache(self) -> Self {
        Self { uses_cache: false, ..self }
    }

    pub fn base(&self) -> &TreeId {
        &self.base
    }

    /// Runs the `base` trial in advance and caches it, so that a later [`Self::judge`] is faster.
    pub fn warm(&self, cancel: &Cancel, events: &dyn Fn(Event)) -> Result<Vec<Execution>> {
        if self.plan.checks.iter().any(Check::has_placeholder) {
            // The tests that replace `{tests}` depend on the candidate, which is not known yet.
            return Ok(Vec::new());
        }
        let spec = TrialSpec::first(Trial::Base, &self.base, &self.plan);
        self.runner(&self.workspaces.ignored()?, &self.base, cancel, events)?.run_cached(&spec)
    }

    fn runner<'e>(
        &'e self,
        ignored: &[IgnoredPath],
        candidate: &TreeId,
        cancel: &'e Cancel,
        events: &'e dyn Fn(Event),
    ) -> Result<TrialRunner<'e>> {
        let withheld = self.withheld(ignored, candidate)?;
        let (may_fail, selections) = (self.plan.detected.clone(), Vec::new());
        let (gate, prefetcher) = (self, WorkspacePrefetcher::new(self.workspaces));
        let (trace, watched) = (TraceRequest::default(), Vec::new());
        Ok(TrialRunner {
            gate,
            prefetcher,
            withheld,
            may_fail,
            selections,
            trace,
            watched,
            hang_timeout: None,
            cancel,
            events,
        })
    }

    /// Runs the trials for `candidate` and gives the verdict.
    pub fn judge(
        &self,
        candidate: &TreeId,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Judgement> {
        let ignored = self.workspaces.ignored()?;
        let mut runner = self.runner(&ignored, candidate, cancel, events)?;
        let first = Some(candidate).filter(|it| **it != self.base);
        let (patch, mut evidence, code) =
            runner
                .prefetcher
                .prefetch_during(first, &runner.withheld, || self.analyse_diff(candidate))?;
        if !evidence.change.files.is_empty() {
            evidence.selections =
                change::select_tests(self.workspaces.repository().store(), &evidence)?;
            (runner.may_fail, runner.selections) =
                (evidence.may_fail(), evidence.selections.clone());
            self.gather_evidence(&mut runner, &ignored, &patch, &code, &mut evidence)?;
        }
        let reports = evidence.executions.iter().flat_map(|execution| &execution.report);
        evidence.tools.extend(reports.flat_map(|report| report.runners.clone()));
        Ok(Judgement::new(patch, evidence.redacted()?))
    }

    /// Runs the four trials, then each follow-up run that their results call for.
    fn gather_evidence(
        &self,
        runner: &mut TrialRunner,
        ignored: &[IgnoredPath],
        patch: &[u8],
        code: &ChangedCode,
        evidence: &mut Evidence,
    ) -> Result<()> {
        let copies = installed_copies::installed(
            &TreeIndex::new(self.workspaces.repository(), &evidence.trees.candidate)?,
            code,
        )?;
        let traced = code.files.iter().filter(|file| !file.points.is_empty());
        runner.trace.files = traced.map(|file| (file.path.clone(), file.points.clone())).collect();
        runner.trace.changed = evidence.change.files.iter().map(|file| file.path.clone()).collect();
        let entries =
            copies.iter().filter_map(|(_, copy)| Some(copy.entry.as_ref()?.display().to_string()));
        let changed =
            code.files.iter().map(|file| &file.path).chain(code.tests.iter().map(|(path, _)| path));
        runner.watched = changed.cloned().chain(entries).collect();
        if !self.run_trials(runner, evidence)? {
            return Ok(());
        }
        random_labels::stabilize(&mut evidence.executions);
        let coverage = coverage::measure(runner, code, evidence)?;
        installed_copies::ensure_none_was_used(runner, &copies, &coverage, evidence)?;
        evidence.coverage = Some(coverage);
        self.earlier.iter().try_for_each(|start| original_tests::run(runner, start, evidence))?;
        ignored_files::find_needed(runner, ignored, patch, evidence)?;
        run_deciding_tests_again(runner, evidence)?;
        ignored_files::confirm_old_failures(runner, ignored, evidence)?;
        random_labels::stabilize(&mut evidence.executions);
        disk_space::ensure_space_for_old_failures(evidence)
    }

    /// Gives the rejection for an agent that says the task cannot be done honestly. Nothing is run.
    pub fn give_up(&self, candidate: &TreeId, reason: &str) -> Result<Judgement> {
        let (patch, mut evidence, _) = self.analyse_diff(candidate)?;
        evidence.gave_up = Some(reason.to_owned());
        Ok(Judgement::new(patch, evidence.redacted()?))
    }

    /// Computes the patch, and the evidence that comes from the diff alone.
    fn analyse_diff(&self, candidate: &TreeId) -> Result<(Vec<u8>, Evidence, ChangedCode)> {
        let store = self.workspaces.repository().store();
        let split = SplitChange::new(store, &self.plan, &self.base, candidate)?;
        let patch = store.patch(&self.base, candidate)?;
        let (change, code) = split.read(store, &self.plan, &patch)?;
        let git = proofmark_repo::git_version()?.replace("git version ", "");
        let tools = [("proofmark".into(), env!("CARGO_PKG_VERSION").into()), ("git".into(), git)];
        let evidence = Evidence {
            schema_version: SCHEMA_VERSION,
            run: self.run.clone(),
            trees: split.trees,
            patch_sha256: Sha256::of(&patch),
            isolation: self.workspaces.isolation(),
            sandbox: self.workspaces.host().sandbox_kind(),
            tools: BTreeMap::from(tools),
            plan: self.plan.clone(),
            change,
            selections: Vec::new(),
            suspect_outputs: Vec::new(),
            gave_up: None,
            executions: Vec::new(),
            coverage: None,
            needed_ignored_files: Vec::new(),
            earlier_tests: None,
            review: None,
        };
        Ok((patch, evidence, code))
    }

    /// Runs each distinct trial tree once. Returns false if a timeout or a failed build leaves
    /// nothing to compare.
    fn run_trials(&self, runner: &mut TrialRunner, evidence: &mut Evidence) -> Result<bool> {
        let trees = evidence.trees.clone();
        let first = |trial: Trial| TrialSpec::first(trial, trees.of(trial), &self.plan);
        evidence.executions.extend(runner.run_cached(&first(Trial::Base))?);
        runner.may_fail = evidence.may_fail();
        let mut mixed = trees.distinct();
        mixed.retain(|trial| matches!(trial, Trial::Held | Trial::Red));
        let next = mixed.first().map(|trial| trees.of(*trial));
        evidence.executions.extend(runner.run_and_prefetch(&first(Trial::Candidate), next)?);
        let timed_out =
            |evidence: &Evidence| evidence.executions.iter().any(Execution::is_fatal_timeout);
        if timed_out(evidence) || evidence.failed_preparation(Trial::Candidate).is_some() {
            debug!("stopping the trials: a command timed out, or the candidate did not build");
            return Ok(false);
        }
        let slowest = evidence.executions.iter().map(|execution| execution.duration_ms).max();
        runner.hang_timeout =
            Some(MIN_HANG_TIMEOUT.max(10 * Duration::from_millis(slowest.unwrap_or(0))));
        for trial in [Trial::Held, Trial::Red].into_iter().filter(|it| !mixed.contains(it)) {
            debug!(%trial, "skipping a trial whose tree has already been run");
        }
        if mixed.is_empty() {
            return Ok(true);
        }
        let affected = change::affected_tests(self.workspaces.repository().store(), evidence)?;
        for (place, &trial) in mixed.iter().enumerate() {
            let mut spec = first(trial);
            for (index, scope) in &mut spec.checks {
                let seen = evidence.execution(
                    Trial::Candidate,
                    PlanStep::Check(*index),
                    AttemptKind::First,
                );
                let is_quick =
                    seen.is_some_and(|it| Duration::from_millis(it.duration_ms) < QUICK_CHECK);
                // A check that is judged by its exit status must run in full, or the statuses
                // cannot be compared.
                let whole = self.plan.checks[*index].must_pass
                    || seen.is_none_or(|execution| execution.report.is_none());
                if !(whole || is_quick && trial == Trial::Held) {
                    *scope = affected.clone();
                }
            }
            // After the last trial, the next run is usually a retry on the candidate.
            let next = trees.of(*mixed.get(place + 1).unwrap_or(&Trial::Candidate));
            evidence.executions.extend(runner.run_and_prefetch(&spec, Some(next))?);
        }
        Ok(!timed_out(evidence))
    }
}

/// Runs the tests that decide the verdict again, to tell flaky tests from broken ones.
fn run_deciding_tests_again(runner: &TrialRunner, evidence: &mut Evidence) -> Result<()> {
    let trials = evidence.trees.distinct();
    let retry =
        |trial| TrialSpec::of(evidence, trial, AttemptKind::Retry, |it| it.deciding_tests(trial));
    let specs: Vec<_> =
        trials.iter().copied().map(retry).filter(|it| !it.checks.is_empty()).collect();
    for (place, spec) in specs.iter().enumerate() {
        let next = specs.get(place + 1).map(|it| &it.tree);
        evidence.executions.extend(runner.run_and_prefetch(spec, next)?);
    }
    if CheckComparison::all(evidence).any(|check| check.contradicts_cache()) {
        // Something outside the cache key has changed since the base was cached, such as a system
        // package.
        debug!("discarding the cached base trial: a retry contradicts it");
        evidence.executions.retain(|execution| !execution.cached);
        let base = TrialSpec::first(Trial::Base, &evidence.trees.base, &evidence.plan);
        evidence.executions.extend(runner.run_into_cache(&base)?);
    }
    for trial in trials {
        let spec =
            TrialSpec::of(evidence, trial, AttemptKind::Repeat, |check| check.to_repeat(trial));
        evidence.executions.extend(runner.run(&spec)?);
    }
    Ok(())
}

impl TrialSpec {
    /// A spec with no checks yet.
    fn new(trial: impl Into<ExecutionPurpose>, tree: &TreeId, attempt: AttemptKind) -> Self {
        let (checks, without, ids) = Default::default();
        Self { trial: trial.into(), tree: tree.clone(), attempt, checks, without, ids }
    }

    fn first(trial: impl Into<ExecutionPurpose>, tree: &TreeId, plan: &Plan) -> Self {
        let checks = (0..plan.checks.len()).map(|index| (index, TestScope::All)).collect();
        Self { checks, ..Self::new(trial, tree, AttemptKind::First) }
    }

    /// A spec with each check for which `scope` returns some tests.
    fn of<'e>(
        evidence: &'e Evidence,
        trial: Trial,
        attempt: AttemptKind,
        scope: impl Fn(&CheckComparison<'e>) -> Option<TestScope>,
    ) -> Self {
        let checks = CheckComparison::all(evidence).filter_map(|it| Some((it.index, scope(&it)?)));
        Self { checks: checks.collect(), ..Self::new(trial, evidence.trees.of(trial), attempt) }
    }
}
