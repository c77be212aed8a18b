//! Gathers the evidence: decides which trials run, on which tests, and which are run again.
//!
//! [`Gate::judge`] is the entry point, and `Gate::gather_evidence` lists the runs in order.
//! `first_runs` schedules the four trials, and `runner` executes one. Most other modules here add
//! one follow-up run, one safeguard or one way to save time.

mod build_layers;
mod cache;
mod coverage;
mod disk_space;
mod file_opens;
mod first_runs;
mod ignored_files;
mod installed_copies;
mod observations;
mod original_tests;
mod partial_base;
mod partial_red;
mod probe;
mod random_labels;
mod runner;
mod side_trials;
mod static_checks;
mod workspace_supply;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_exec::Cancel;
use proofmark_repo::{BuildLayer, IgnoredPath, Sha256, TreeId, TrialOptions, Workspaces};
use tracing::debug;

use crate::change::{self, ChangedCode, SplitChange};
use crate::detect::TreeIndex;
use crate::evidence::SCHEMA_VERSION;
use crate::verdict::CheckComparison;
use crate::{
    AttemptKind, Check, Event, Evidence, Execution, ExecutionPurpose, Plan, Result, RunId,
    TestScope, Trial, Verdict, verdict,
};
pub(crate) use observations::Observations;
use runner::{RunSettings, TrialRunner, TrialSpec};
use workspace_supply::WorkspaceSupply;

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
        let withheld = self.withheld(&self.workspaces.ignored()?, &self.base)?;
        let layers = build_layers::for_checks(self, &withheld, cancel, events)?;
        let runner = self.runner(withheld, &layers, cancel, events);
        match runner.cached_base()?.filter(|it| !partial_base::is_partial(it)) {
            Some(cached) => Ok(runner.announced(cached)),
            None => runner.run_into_cache(&TrialSpec::first(Trial::Base, &self.base, &self.plan)),
        }
    }

    fn runner<'e>(
        &'e self,
        withheld: Vec<PathBuf>,
        build_layers: &'e [BuildLayer],
        cancel: &'e Cancel,
        events: &'e dyn Fn(Event),
    ) -> TrialRunner<'e> {
        let options = TrialOptions { is_offline: false, build_layers };
        let may_fail = self.plan.detected.clone();
        let settings = RunSettings { withheld, may_fail, ..RunSettings::default() };
        TrialRunner {
            gate: self,
            supply: WorkspaceSupply::new(self.workspaces, options),
            settings,
            cancel,
            events,
        }
    }

    /// Runs the trials for `candidate` and gives the verdict.
    pub fn judge(
        &self,
        candidate: &TreeId,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Judgement> {
        let ignored = self.workspaces.ignored()?;
        let withheld = self.withheld(&ignored, candidate)?;
        let first = Some(candidate).filter(|it| **it != self.base);
        let layers = match first {
            Some(_) => build_layers::for_checks(self, &withheld, cancel, events)?,
            None => Vec::new(),
        };
        let mut runner = self.runner(withheld, &layers, cancel, events);
        let (patch, mut evidence, code) =
            runner.supply.prefetch_during(first, &runner.settings.withheld, || {
                self.analyse_diff(candidate)
            })?;
        if !evidence.change.files.is_empty() {
            evidence.selections =
                change::select_tests(self.workspaces.repository().store(), &evidence)?;
            runner.settings.selections = evidence.selections.clone();
            runner.settings.has_shortcuts = self.plan.shortcuts;
            let diff_only = evidence.clone();
            self.gather_evidence(&mut runner, &ignored, &patch, &code, &mut evidence)?;
            let is_disturbed =
                runner.settings.had_side_trials && side_trials::may_have_disturbed(&evidence);
            if is_disturbed
                || !partial_base::gives_the_full_verdict(&evidence)
                || !partial_red::gives_the_full_verdict(&evidence)
            {
                debug!(
                    is_disturbed,
                    "starting again without shortcuts, which may have changed the verdict"
                );
                (evidence, runner.settings.has_shortcuts) = (diff_only, false);
                self.gather_evidence(&mut runner, &ignored, &patch, &code, &mut evidence)?;
            }
            if evidence.coverage.is_some() {
                static_checks::run(&runner, &mut evidence)?;
            }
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
        runner.settings.trace.files =
            traced.map(|file| (file.path.clone(), file.points.clone())).collect();
        runner.settings.trace.changed =
            evidence.change.files.iter().map(|file| file.path.clone()).collect();
        let entries =
            copies.iter().filter_map(|(_, copy)| Some(copy.entry.as_ref()?.display().to_string()));
        let changed =
            code.files.iter().map(|file| &file.path).chain(code.tests.iter().map(|(path, _)| path));
        runner.settings.watched = changed.cloned().chain(entries).collect();
        if !first_runs::run(runner, code.substance, evidence)? {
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
            static_checks: Vec::new(),
            review: None,
        };
        Ok((patch, evidence, code))
    }
}

/// Runs the tests that decide the verdict again, to tell flaky tests from broken ones.
fn run_deciding_tests_again(runner: &TrialRunner, evidence: &mut Evidence) -> Result<()> {
    let trials = evidence.trees.distinct();
    let retry = |trial| {
        TrialSpec::of(evidence, trial, AttemptKind::Retry, |check| {
            check.deciding_tests(trial).filter(|scope| !check.on(trial).has_retried(scope))
        })
    };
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
