//! Runs one trial: checks out a fresh workspace, then runs set-up, build and checks in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use proofmark_exec::{Cancel, Job};
use proofmark_repo::{TreeId, Workspace};

use super::ahead::Ahead;
use super::cache::Cache;
use super::observed::{Observed, Watches};
use super::{Gate, dependencies, disk};
use crate::runners::trace::Trace;
use crate::runners::{Instrumented, Request};
use crate::{
    Attempt, Error, Event, Execution, Report, Result, Scenario, Scope, Selection, Step, TestId,
    Trial,
};

/// The most bytes that are kept of one command's output.
const LOG_BYTES: usize = 2 << 20;

/// What one trial is to run: which checks, on which tree, and why.
pub struct Order {
    pub trial: Scenario,
    pub tree: TreeId,
    pub attempt: Attempt,
    /// The checks to run, each as its index in the plan and the tests that are wanted.
    pub checks: Vec<(usize, Scope)>,
    /// Git-ignored paths to withhold from this trial, in addition to those withheld from all
    /// trials.
    pub without: Vec<PathBuf>,
    /// The id of each test label in `checks`. Filled in only when tests run by themselves.
    pub ids: BTreeMap<String, TestId>,
}

impl Order {
    /// Whether this trial measures coverage.
    fn is_traced(&self) -> bool {
        self.trial == Trial::Candidate && matches!(self.attempt, Attempt::First | Attempt::Alone)
    }
}

/// Runs [`TrialSpec`]s for one candidate, and holds the settings that its trials share.
pub struct Examiner<'a> {
    pub gate: &'a Gate<'a>,
    pub ahead: Ahead<'a>,
    pub withheld: Vec<PathBuf>,
    /// The set-up and build steps whose failure does not stop the checks.
    pub may_fail: Vec<Step>,
    pub selections: Vec<Selection>,
    /// The statements that a traced trial asks the hooks to report on.
    pub trace: Trace,
    /// The files that a traced trial watches, to learn whether the checks open them.
    pub watched: Vec<String>,
    /// A shorter time limit for checks that are expected to fail, in `red` and `spoiled`.
    pub hang: Option<Duration>,
    pub cancel: &'a Cancel,
    pub events: &'a dyn Fn(Event),
}

impl Examiner<'_> {
    pub fn run_cached(&self, order: &Order) -> Result<Vec<Execution>> {
        if !self.gate.uses_cache {
            return self.run(order);
        }
        let cache = self.cache(order)?;
        match cache.load() {
            Some(executions) => {
                executions.iter().for_each(|execution| self.announce(execution));
                Ok(executions)
            }
            None => cache.keep(self.run(order)?),
        }
    }

    pub fn run_into_cache(&self, order: &Order) -> Result<Vec<Execution>> {
        self.cache(order)?.keep(self.run(order)?)
    }

    fn cache(&self, order: &Order) -> Result<Cache> {
        Cache::new(
            self.gate.workspaces,
            &self.gate.plan,
            &self.selections,
            &order.tree,
            &self.withheld,
        )
    }

    pub fn run_before(&self, order: &Order, next: Option<&TreeId>) -> Result<Vec<Execution>> {
        self.ahead.expecting(next, &self.withheld, || self.run(order))
    }

    pub fn run(&self, order: &Order) -> Result<Vec<Execution>> {
        let (done, is_disturbed) = self.run_once(order)?;
        if is_disturbed { Ok(self.run_once(order)?.0) } else { Ok(done) }
    }

    /// Runs the trial. Also returns whether the user saved a file during it, in which case the
    /// checks may have seen a different tree.
    fn run_once(&self, order: &Order) -> Result<(Vec<Execution>, bool)> {
        let (mut done, mut is_disturbed) = (Vec::new(), false);
        let mut checks = order.checks.iter().peekable();
        let withheld = [&self.withheld[..], &order.without].concat();
        let watched = if order.is_traced() { &self.watched[..] } else { &[] };
        while checks.peek().is_some() {
            let workspace = self.ahead.workspace(&order.tree, &withheld)?;
            let watches = Watches::start(self.gate.workspaces, &workspace, watched);
            let is_prepared = self.prepare(&workspace, order, &mut done)?;
            while is_prepared && let Some((index, scope)) = checks.next() {
                let (mut execution, report_files) = self.check(&workspace, order, *index, scope)?;
                watches.credit(&mut execution);
                let reported = order.trial == Trial::Candidate && order.attempt == Attempt::First;
                if reported || checks.peek().is_some() {
                    execution.wrote = self.written(&workspace, &order.tree)?;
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
            is_disturbed |= workspace.attribute_edits(&order.tree, &withheld, |copy| {
                let mut checks = order.checks.iter();
                self.silently(copy, order, |it| {
                    checks.try_for_each(|(index, scope)| {
                        it.check(copy, order, *index, scope).map(drop)
                    })
                })
            })?;
            if !is_prepared {
                break;
            }
            self.refuse_foreign_imports(&workspace, order)?;
        }
        Ok((done, is_disturbed))
    }

    /// Prepares `workspace` and runs `work` there without emitting events. This is used to learn
    /// which files the commands write, and the results are discarded.
    pub fn silently(
        &self,
        workspace: &Workspace,
        order: &Order,
        work: impl FnOnce(&Examiner) -> Result<()>,
    ) -> Result<()> {
        let silent = Examiner {
            ahead: Ahead::new(self.gate.workspaces),
            withheld: self.withheld.clone(),
            may_fail: self.may_fail.clone(),
            selections: self.selections.clone(),
            trace: self.trace.clone(),
            watched: Vec::new(),
            events: &|_| {},
            ..*self
        };
        if silent.prepare(workspace, order, &mut Vec::new())? { work(&silent) } else { Ok(()) }
    }

    /// Runs the set-up and build commands, appending them to `done`. Returns whether the checks can
    /// run.
    pub fn prepare(
        &self,
        workspace: &Workspace,
        order: &Order,
        done: &mut Vec<Execution>,
    ) -> Result<bool> {
        let plan = &self.gate.plan;
        let needs_setup = !plan.setup.is_empty()
            && dependencies::differ(
                self.gate.workspaces.repository().store(),
                &self.gate.base,
                &order.tree,
            )?;
        let setup = plan.setup.iter().enumerate().filter(|_| needs_setup);
        let setup = setup.map(|(index, command)| (Step::Setup(index), command));
        let build = plan.build.iter().enumerate().map(|(index, it)| (Step::Build(index), it));
        for (step, command) in setup.chain(build) {
            let job = Job::shell(workspace.localize(command));
            let execution = self.execute(workspace, order, step, command, job)?;
            self.announce(&execution);
            disk::refuse_if_full(workspace, &execution)?;
            let failed = !execution.exit.success() && !self.may_fail.contains(&step);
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
        order: &Order,
        index: usize,
        scope: &Scope,
    ) -> Result<(Execution, Vec<String>)> {
        let check = &self.gate.plan.checks[index];
        let request = Request {
            check,
            command: workspace.localize(&self.command(index, &order.tree)?),
            scope,
            trace: self.trace_for(order, scope),
            has_old_tests: order.trial == Trial::Base
                || order.trial == Trial::Held
                || order.trial == Scenario::Earlier,
        };
        let hooked = Instrumented::new(self.gate.workspaces.host(), workspace, &request)?;
        let job = hooked.job.clone();
        let mut ran = self.execute(workspace, order, Step::Check(index), &check.command, job)?;
        let (report, report_files) =
            hooked.report(workspace.sandbox(), ran.exit, &ran.log, self.cancel)?;
        ran.observed.hits = hooked.hits()?;
        let execution = Execution { scope: scope.clone(), report, ..ran };
        self.announce(&execution);
        disk::refuse_if_full(workspace, &execution)?;
        Ok((execution, report_files))
    }

    fn trace_for(&self, order: &Order, scope: &Scope) -> Trace {
        let mut trace = self.trace.clone();
        if let Scope::Tests(tests) = scope {
            trace.alone = tests.keys().filter_map(|label| order.ids.get(label)).cloned().collect();
        }
        if !order.is_traced() {
            trace.files.clear();
        }
        if order.trial == Trial::Base {
            // The base's results are cached for any candidate, so they must not depend on this one.
            trace.changed.clear();
        }
        trace
    }

    /// The command of the check at `index`, with `{tests}` replaced by the selected files that
    /// `tree` has.
    fn command(&self, index: usize, tree: &TreeId) -> Result<String> {
        let check = &self.gate.plan.checks[index];
        let Some(selection) = self.selections.iter().find(|it| it.check == index) else {
            return Ok(check.command.clone());
        };
        let files = self.gate.workspaces.repository().store().files(tree)?;
        let nothing = "echo 'This tree has none of the selected tests.'";
        Ok(selection.fill_in(check, &files).unwrap_or_else(|| nothing.into()))
    }

    fn execute(
        &self,
        workspace: &Workspace,
        &Order { trial, ref tree, attempt, .. }: &Order,
        step: Step,
        command: &str,
        job: Job,
    ) -> Result<Execution> {
        (self.events)(Event::CheckStarted { trial, attempt, command: command.to_owned() });
        let limit = self.gate.plan.check_timeout();
        let is_meant_to_fail = trial == Trial::Red || trial == Scenario::Spoiled;
        let hang = self.hang.filter(|_| is_meant_to_fail && matches!(step, Step::Check(_)));
        let job = job.timeout(hang.map_or(limit, |hang| hang.min(limit))).keep(LOG_BYTES);
        let (finished, least_free) =
            disk::watching(workspace, || workspace.sandbox().run(&job, self.cancel));
        let finished = finished?;
        Ok(Execution {
            trial,
            tree: tree.clone(),
            step,
            attempt,
            command: command.to_owned(),
            scope: Scope::All,
            exit: finished.exit,
            duration_ms: finished.duration.as_millis() as u64,
            cached: false,
            report: None,
            wrote: Vec::new(),
            log: finished.output,
            observed: Observed { least_free, ..Observed::default() },
        })
    }

    fn announce(&self, execution: &Execution) {
        let &Execution { trial, attempt, exit, duration_ms, cached, .. } = execution;
        let (command, tests) =
            (execution.command.clone(), execution.report.as_ref().map(Report::counts));
        (self.events)(Event::CheckFinished {
            trial,
            attempt,
            command,
            exit,
            tests,
            duration_ms,
            cached,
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
    fn refuse_foreign_imports(&self, workspace: &Workspace, order: &Order) -> Result<()> {
        let Some(install) = workspace.unredirected_install() else { return Ok(()) };
        let changes =
            self.gate.workspaces.repository().store().changes(&self.gate.base, &order.tree)?;
        let mut checks = order.checks.iter().map(|(index, _)| &self.gate.plan.checks[*index]);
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
