//! Runs one trial: checks out a fresh workspace, then runs set-up, build and checks in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use proofmark_exec::{Cancel, Job};
use proofmark_repo::{ObjectStore, TreeId, Workspace};
use proofmark_secrets::redact;
use tracing::debug;

use super::observations::{Observations, TrialFileWatchers};
use super::workspace_supply::WorkspaceSupply;
use super::{Gate, disk_space};
use crate::change::is_manifest;
use crate::runners::trace::TraceRequest;
use crate::runners::{CheckRequest, InstrumentedCheck};
use crate::{
    AttemptKind, Error, Event, Execution, ExecutionPurpose, PlanStep, Result, TestId, TestReport,
    TestScope, TestSelection, Trial, ecosystems, text,
};

/// The most bytes that are kept of one command's output.
const LOG_BYTES: usize = 2 << 20;

/// What one trial is to run: which checks, on which tree, and why.
pub struct TrialSpec {
    pub trial: ExecutionPurpose,
    pub tree: TreeId,
    pub attempt: AttemptKind,
    /// The checks to run, each as its index in the plan and the tests that are wanted.
    pub checks: Vec<(usize, TestScope)>,
    /// Git-ignored paths to withhold from this trial, in addition to those withheld from all
    /// trials.
    pub without: Vec<PathBuf>,
    /// The id of each test label in `checks`. Filled in only when tests run by themselves.
    pub ids: BTreeMap<String, TestId>,
}

impl TrialSpec {
    /// Why this trial is run, for the debug log.
    fn purpose(&self) -> &'static str {
        match (self.attempt, self.trial) {
            (AttemptKind::Retry, _) => {
                "retry the tests that decide the verdict, to detect flakiness"
            }
            (AttemptKind::Repeat, _) => "repeat the first attempt, to confirm a doubtful result",
            (AttemptKind::Clean, _) => "confirm old failures without recently built ignored files",
            (AttemptKind::Alone, _) => "learn whether a red-to-green test runs changed code",
            (_, ExecutionPurpose::Spoiled) => {
                "see whether a check notices failures injected in changed code"
            }
            (_, ExecutionPurpose::Bare) => "see whether the change needs a git-ignored file",
            (_, ExecutionPurpose::Earlier) => {
                "run the tests as they were when the conversation began"
            }
            (_, ExecutionPurpose::Lint | ExecutionPurpose::LintBase) => "run a static check",
            (_, ExecutionPurpose::Deps) => "compile the dependencies once",
            (_, ExecutionPurpose::Trial(Trial::Base)) => "old source, old tests",
            (_, ExecutionPurpose::Trial(Trial::Candidate)) => "new source, new tests",
            (_, ExecutionPurpose::Trial(Trial::Held)) => "new source, old tests",
            (_, ExecutionPurpose::Trial(Trial::Red)) => "old source, new tests",
        }
    }

    /// Whether this trial measures coverage.
    fn is_traced(&self) -> bool {
        self.trial == Trial::Candidate
            && matches!(self.attempt, AttemptKind::First | AttemptKind::Alone)
    }
}

/// Runs [`TrialSpec`]s for one candidate.
pub struct TrialRunner<'a> {
    pub gate: &'a Gate<'a>,
    pub supply: WorkspaceSupply<'a>,
    pub settings: RunSettings,
    pub cancel: &'a Cancel,
    pub events: &'a dyn Fn(Event),
}

/// The settings that one candidate's trials share.
#[derive(Clone, Default)]
pub struct RunSettings {
    /// The git-ignored paths that no trial gets.
    pub withheld: Vec<PathBuf>,
    /// The set-up and build steps whose failure does not stop the checks.
    pub may_fail: Vec<PlanStep>,
    pub selections: Vec<TestSelection>,
    /// The statements that a traced trial asks the hooks to report on.
    pub trace: TraceRequest,
    /// The files that a traced trial watches, to learn whether the checks open them.
    pub watched: Vec<String>,
    /// A shorter time limit for checks that are expected to fail, in `red` and `spoiled`.
    pub hang_timeout: Option<Duration>,
    pub has_shortcuts: bool,
    /// Whether other trials ran beside the candidate's.
    pub had_side_trials: bool,
}

impl TrialRunner<'_> {
    /// Emits the events of `executions`, which ran earlier or on another thread, and returns them.
    pub fn announced(&self, executions: Vec<Execution>) -> Vec<Execution> {
        executions.iter().for_each(|execution| self.emit_finished(execution));
        executions
    }

    /// Runs `spec` while the workspace for the tree `next` is checked out in the background.
    pub fn run_and_prefetch(
        &self,
        spec: &TrialSpec,
        next: Option<&TreeId>,
    ) -> Result<Vec<Execution>> {
        self.supply.prefetch_during(next, &self.settings.withheld, || self.run(spec))
    }

    /// Runs `spec`, and runs it once more if the user edited a file meanwhile.
    pub fn run(&self, spec: &TrialSpec) -> Result<Vec<Execution>> {
        let (done, is_disturbed) = self.run_once(spec)?;
        if !is_disturbed {
            return Ok(done);
        }
        debug!(trial = %spec.trial, "running the trial again: the user saved a file during it");
        Ok(self.run_once(spec)?.0)
    }

    /// Runs the trial. Also returns whether the user saved a file during it, in which case the
    /// checks may have seen a different tree.
    fn run_once(&self, spec: &TrialSpec) -> Result<(Vec<Execution>, bool)> {
        let (mut done, mut is_disturbed) = (Vec::new(), false);
        let mut checks = spec.checks.iter().peekable();
        let withheld = [&self.settings.withheld[..], &spec.without].concat();
        let watched = if spec.is_traced() { &self.settings.watched[..] } else { &[] };
        while checks.peek().is_some() {
            debug!(
                trial = %spec.trial,
                attempt = ?spec.attempt,
                tree = %spec.tree,
                ?withheld,
                purpose = spec.purpose(),
                "starting a trial"
            );
            let is_rerun = matches!(spec.attempt, AttemptKind::Retry | AttemptKind::Alone);
            let built = is_rerun.then(|| self.supply.take_built(&spec.tree)).flatten();
            let was_built = built.is_some();
            let workspace = built.map_or_else(|| self.supply.fresh(&spec.tree, &withheld), Ok)?;
            let watches = TrialFileWatchers::start(self.gate.workspaces, &workspace, watched);
            let is_prepared = was_built || self.prepare(&workspace, spec, &mut done)?;
            while is_prepared && let Some((index, scope)) = checks.next() {
                let (mut execution, report_files) = self.check(&workspace, spec, *index, scope)?;
                watches.attribute_to(&mut execution);
                let reported = spec.trial == Trial::Candidate && spec.attempt == AttemptKind::First;
                if reported || checks.peek().is_some() {
                    execution.wrote = self.written(&workspace, &spec.tree)?;
                    watches.forget();
                }
                // If this check changed files, the next check gets a fresh workspace, so that it
                // runs on the intended tree.
                let is_altered = !execution.wrote.is_empty();
                execution.wrote.retain(|path| !report_files.contains(path));
                done.push(execution);
                if is_altered {
                    break;
                }
            }
            is_disturbed |= workspace.attribute_edits(&spec.tree, &withheld, |copy| {
                let mut checks = spec.checks.iter();
                self.run_silently(copy, spec, |it| {
                    checks.try_for_each(|(index, scope)| {
                        it.check(copy, spec, *index, scope).map(drop)
                    })
                })
            })?;
            if !is_prepared {
                break;
            }
            self.refuse_foreign_imports(&workspace, spec)?;
            if self.is_worth_keeping(spec, &done)
                && self.written(&workspace, &spec.tree)?.is_empty()
            {
                self.supply.keep_built(&spec.tree, workspace);
            }
        }
        Ok((done, is_disturbed))
    }

    /// Whether a rerun may follow `spec`, and would be much faster in the same workspace.
    fn is_worth_keeping(&self, spec: &TrialSpec, done: &[Execution]) -> bool {
        let mut runners = done.iter().flat_map(|it| &it.report).flat_map(|it| it.runners.keys());
        self.settings.has_shortcuts
            && matches!(spec.trial, ExecutionPurpose::Trial(_))
            && spec.without.is_empty()
            && runners.any(|runner| {
                ecosystems::languages().any(|it| it.compiles_slowly && it.is_run_by(runner))
            })
    }

    /// Prepares `workspace` and runs `work` there without emitting events. This is used to learn
    /// which files the commands write, and the results are discarded.
    pub fn run_silently(
        &self,
        workspace: &Workspace,
        spec: &TrialSpec,
        work: impl FnOnce(&TrialRunner) -> Result<()>,
    ) -> Result<()> {
        let silent = TrialRunner {
            supply: WorkspaceSupply::new(self.gate.workspaces, self.supply.options),
            settings: RunSettings { watched: Vec::new(), ..self.settings.clone() },
            events: &|_| {},
            ..*self
        };
        if silent.prepare(workspace, spec, &mut Vec::new())? { work(&silent) } else { Ok(()) }
    }

    /// Runs the set-up and build commands, appending them to `done`. Returns whether the checks can
    /// run.
    pub fn prepare(
        &self,
        workspace: &Workspace,
        spec: &TrialSpec,
        done: &mut Vec<Execution>,
    ) -> Result<bool> {
        let plan = &self.gate.plan;
        let needs_setup = !plan.setup.is_empty()
            && dependencies_differ(
                self.gate.workspaces.repository().store(),
                &self.gate.base,
                &spec.tree,
            )?;
        let setup = plan.setup.iter().enumerate().filter(|_| needs_setup);
        let is_static = matches!(spec.trial, ExecutionPurpose::Lint | ExecutionPurpose::LintBase);
        let setup = setup.map(|(index, command)| (PlanStep::Setup(index), command));
        let build = plan.build.iter().enumerate().map(|(index, it)| (PlanStep::Build(index), it));
        for (step, command) in setup.chain(build.filter(|_| !is_static)) {
            let job = Job::shell(workspace.localize(command));
            let execution = self.execute(workspace, spec, step, command, job)?;
            self.emit_finished(&execution);
            disk_space::ensure_not_full(workspace, &execution)?;
            let failed = !execution.exit.success() && !self.settings.may_fail.contains(&step);
            done.push(execution);
            if failed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the check at `index`. Also returns the paths of the JUnit reports that it wrote.
    fn check(
        &self,
        workspace: &Workspace,
        spec: &TrialSpec,
        index: usize,
        scope: &TestScope,
    ) -> Result<(Execution, Vec<String>)> {
        let check = &self.gate.plan.checks[index];
        let request = CheckRequest {
            check,
            command: workspace.localize(&self.command(index, &spec.tree)?),
            scope,
            trace: self.trace_for(spec, scope),
            has_old_tests: spec.trial == Trial::Base
                || spec.trial == Trial::Held
                || spec.trial == ExecutionPurpose::Earlier,
        };
        let hooked = InstrumentedCheck::new(self.gate.workspaces.host(), workspace, &request)?;
        let job = hooked.job.clone();
        let mut ran = self.execute(workspace, spec, PlanStep::Check(index), &check.command, job)?;
        let (report, report_files) =
            hooked.report(workspace.sandbox(), ran.exit, &ran.log, self.cancel)?;
        ran.observed.hits = hooked.hits()?;
        let execution = Execution { scope: scope.clone(), report, ..ran };
        self.emit_finished(&execution);
        disk_space::ensure_not_full(workspace, &execution)?;
        Ok((execution, report_files))
    }

    fn trace_for(&self, spec: &TrialSpec, scope: &TestScope) -> TraceRequest {
        let mut trace = self.settings.trace.clone();
        if let TestScope::Tests(tests) = scope {
            trace.alone = tests.keys().filter_map(|label| spec.ids.get(label)).cloned().collect();
        }
        if !spec.is_traced() {
            trace.files.clear();
        }
        if spec.trial == Trial::Base {
            // The base's results are cached for any candidate, so they must not depend on this one.
            trace.changed.clear();
        }
        trace
    }

    /// The command of the check at `index`, with `{tests}` replaced by the selected files that
    /// `tree` has.
    fn command(&self, index: usize, tree: &TreeId) -> Result<String> {
        let check = &self.gate.plan.checks[index];
        let Some(selection) = self.settings.selections.iter().find(|it| it.check == index) else {
            return Ok(check.command.clone());
        };
        let files = self.gate.workspaces.repository().store().files(tree)?;
        let nothing = "echo 'This tree has none of the selected tests.'";
        Ok(selection.fill_in(check, &files).unwrap_or_else(|| nothing.into()))
    }

    pub fn execute(
        &self,
        workspace: &Workspace,
        &TrialSpec { trial, ref tree, attempt, .. }: &TrialSpec,
        step: PlanStep,
        command: &str,
        job: Job,
    ) -> Result<Execution> {
        (self.events)(Event::CheckStarted { trial, attempt, command: command.to_owned() });
        let limit = self.gate.plan.check_timeout();
        let is_meant_to_fail = trial == Trial::Red || trial == ExecutionPurpose::Spoiled;
        let hang_timeout = self
            .settings
            .hang_timeout
            .filter(|_| is_meant_to_fail && matches!(step, PlanStep::Check(_)));
        let job = job
            .timeout(hang_timeout.map_or(limit, |hang_timeout| hang_timeout.min(limit)))
            .keep(LOG_BYTES);
        // A trial is offline only while it runs beside the candidate's, which it must not slow down.
        let job = if self.supply.options.is_offline {
            job.low_priority().env("PROOFMARK_SIDE_TRIAL", "1")
        } else {
            job
        };
        let (finished, least_free) =
            disk_space::track_free_space(workspace, || workspace.sandbox().run(&job, self.cancel));
        let finished = finished?;
        Ok(Execution {
            trial,
            tree: tree.clone(),
            step,
            attempt,
            command: command.to_owned(),
            scope: TestScope::All,
            exit: finished.exit,
            duration_ms: finished.duration.as_millis() as u64,
            cached: false,
            report: None,
            wrote: Vec::new(),
            log: finished.output,
            observed: Observations { least_free, ..Observations::default() },
        })
    }

    pub fn emit_finished(&self, execution: &Execution) {
        let &Execution { trial, attempt, exit, duration_ms, cached, .. } = execution;
        let (command, tests) =
            (execution.command.clone(), execution.report.as_ref().map(TestReport::counts));
        debug!(
            %trial,
            ?attempt,
            tree = %execution.tree,
            step = ?execution.step,
            command = ?redact(&command),
            scope = match &execution.scope {
                TestScope::All => "all".to_owned(),
                TestScope::Files(files) => format!("{} files", files.len()),
                TestScope::Tests(tests) => format!("{} tests", tests.len()),
                TestScope::Except(tests) => format!("all but {} tests", tests.len()),
            },
            ?exit,
            tests = tests.map_or("no per-test results".into(), |it| it.to_string()),
            complete = execution.report.as_ref().map(|it| it.complete),
            duration_ms,
            cached,
            "command finished"
        );
        (self.events)(Event::CheckFinished {
            trial,
            attempt,
            command,
            exit,
            tests,
            duration_ms,
            cached,
            partial: execution.scope != TestScope::All,
        });
    }

    /// The files in `workspace` that differ from `tree`, apart from Python bytecode.
    pub fn written(&self, workspace: &Workspace, tree: &TreeId) -> Result<Vec<String>> {
        let store = self.gate.workspaces.repository().store();
        let mut changes = store.changes(tree, &workspace.snapshot()?)?;
        changes.retain(|changed| changed.path.extension().is_none_or(|it| it != "pyc"));
        Ok(changes.iter().map(|changed| changed.path.display().to_string()).collect())
    }

    /// Fails if an editable Python install points outside the workspace and our hook did not
    /// redirect it. The checks may then have tested another tree's code.
    fn refuse_foreign_imports(&self, workspace: &Workspace, spec: &TrialSpec) -> Result<()> {
        let Some(install) = workspace.unredirected_install() else { return Ok(()) };
        let changes =
            self.gate.workspaces.repository().store().changes(&self.gate.base, &spec.tree)?;
        let mut checks = spec.checks.iter().map(|(index, _)| &self.gate.plan.checks[*index]);
        let may_run_python = checks.any(|check| {
            ["py", "tox", "nox", "make", "sh"].iter().any(|word| check.command.contains(word))
        });
        if !may_run_python
            || !changes.iter().any(|it| it.path.extension().is_some_and(|it| it == "py"))
        {
            return Ok(());
        }
        Err(Error::Untrustworthy {
            problem: format!(
                "the editable install {} points out of the workspace, so the checks may have run \
                 other code than the tree under trial",
                install.display()
            ),
            hint: "Use --in-place, or let the check's Python keep PYTHONPATH (no -I or -E).".into(),
        })
    }
}

/// Whether `tree` declares different dependencies from `base`, whose dependencies are installed.
fn dependencies_differ(store: &ObjectStore, base: &TreeId, tree: &TreeId) -> Result<bool> {
    for changed in store.changes(base, tree)?.iter().filter(|it| is_manifest(&it.path)) {
        let name = changed.path.file_name().unwrap_or_default().to_string_lossy();
        let listed = |tree| -> Result<_> {
            let text = text::read(store, tree, &changed.path)?;
            Ok(ecosystems::ALL.iter().find_map(|it| it.dependencies(&name, &text)))
        };
        if listed(base)?.zip(listed(tree)?).is_none_or(|(old, new)| old != new) {
            return Ok(true);
        }
    }
    Ok(false)
}
