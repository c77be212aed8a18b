//! Runs one trial: a fresh workspace, set-up, build, then checks.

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

/// The most that is kept of one command's output.
const LOG_BYTES: usize = 2 << 20;

pub struct Order {
    pub trial: Scenario,
    pub tree: TreeId,
    pub attempt: Attempt,
    /// Each check to run, by its place in the plan.
    pub checks: Vec<(usize, Scope)>,
    /// Ignored entries to withhold, beside those that no trial gets.
    pub without: Vec<PathBuf>,
    /// The id behind each label in the scopes, for tests that run alone.
    pub ids: BTreeMap<String, TestId>,
}

impl Order {
    /// Whether the run is to learn what of the change runs.
    fn is_traced(&self) -> bool {
        self.trial == Trial::Candidate && matches!(self.attempt, Attempt::First | Attempt::Alone)
    }
}

pub struct Examiner<'a> {
    pub gate: &'a Gate<'a>,
    pub ahead: Ahead<'a>,
    pub withheld: Vec<PathBuf>,
    /// Set-up and build steps after whose failure the checks still run.
    pub may_fail: Vec<Step>,
    pub selections: Vec<Selection>,
    /// What a traced run asks of the hooks.
    pub trace: Trace,
    /// The files of which a traced run learns whether they are opened.
    pub watched: Vec<String>,
    /// When a check that is meant to fail is taken to hang.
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

    /// Also says whether the user saved a file meanwhile, so that another tree may have been run.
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
                // The next check must run the tree that it names, not what this one made of it.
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

    /// Prepares `workspace` and does `work` there, for what it writes and not for its results.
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

    /// Says whether the checks can run.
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

    /// Also returns the paths of the reports that it wrote.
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
            // Its results are cached for any candidate.
            trace.changed.clear();
        }
        trace
    }

    /// A check's command, with `{tests}` filled in for `tree`.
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

    pub fn written(&self, workspace: &Workspace, tree: &TreeId) -> Result<Vec<String>> {
        let store = self.gate.workspaces.repository().store();
        let mut changes = store.changes(tree, &workspace.snapshot()?)?;
        changes.retain(|changed| changed.path.extension().is_none_or(|it| it != "pyc"));
        Ok(changes.iter().map(|changed| changed.path.display().to_string()).collect())
    }

    /// Python that our hook did not reach would have tested another tree's code.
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
