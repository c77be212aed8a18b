//! Runs the workers of each round, keeps each to its assigned paths, and merges their edits.

use std::collections::{HashMap, HashSet};
use std::thread;

use proofmark_gate::review::{Assignment, OutOfScopeEdit, Review};
use proofmark_gate::{Finding, FindingId, FindingKind, Judgement, Plan};
use proofmark_repo::TreeId;

use crate::error::StepResult;
use crate::roles::worker::{self, PathRequest, WorkerReport};
use crate::seat::RoleSession;
use crate::stage::{RunContext, joined};
use crate::todos::{self, Todo};
use crate::{Result, Role, ownership};

pub(crate) struct WorkerPool<'a> {
    stage: &'a RunContext<'a>,
    /// In the order of the assignments. A solo run has one worker and no assignment.
    workers: Vec<Worker<'a>>,
    /// The workers' appeals from the latest round: the argument against each finding.
    pub pleas: HashMap<FindingId, String>,
}

struct Worker<'a> {
    seat: RoleSession<'a>,
    /// The worker's next message. If it is `None`, the worker skips the round.
    orders: Option<String>,
    /// Notes for its next message about paths that were granted to it or requested from it.
    notices: Vec<String>,
    /// The findings that the worker was sent, and whether each had a ruling at the time.
    told: HashSet<(FindingId, bool)>,
}

impl<'a> WorkerPool<'a> {
    pub fn new(stage: &'a RunContext<'a>, plan: &Plan, review: &Review) -> Self {
        let hire = |assignment: Option<&Assignment>| {
            let role = assignment.map_or_else(Role::worker, |it| Role::of_assignment(&it.name));
            let name = role.to_string().replace(':', "-");
            let orders = worker::brief(stage, plan, review, assignment);
            let seat = RoleSession::new(stage, role, name, stage.request.base.clone());
            Worker { seat, orders: Some(orders), notices: Vec::new(), told: HashSet::new() }
        };
        let workers = match &review.assignments[..] {
            [] => vec![hire(None)],
            assignments => assignments.iter().map(Some).map(hire).collect(),
        };
        Self { stage, workers, pleas: HashMap::new() }
    }

    /// Runs one round, and merges the edits into `tree` even on an error. If a worker gave up,
    /// returns its reason.
    pub fn work(&mut self, tree: &mut TreeId, review: &mut Review) -> StepResult<Option<String>> {
        self.pleas.clear();
        review.trespasses.clear();
        let mut waves = ownership::waves(&review.assignments);
        waves.extend(review.assignments.is_empty().then(|| vec![0]));
        if !self.stage.can_run_in_parallel() {
            waves = waves.concat().into_iter().map(|index| vec![index]).collect();
        }
        for wave in waves {
            let (start, mut ended) = (tree.clone(), StepResult::Ok(None));
            for (index, report) in self.side_by_side(&wave, &start) {
                let gave_up = report.map(|report| self.take_in(index, report, review));
                self.merge(index, &start, tree, review)?;
                ended = ended.and_then(|earlier: Option<String>| Ok(earlier.or(gave_up?)));
            }
            if let Some(reason) = ended? {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    fn side_by_side(
        &mut self,
        wave: &[usize],
        start: &TreeId,
    ) -> Vec<(usize, StepResult<WorkerReport>)> {
        thread::scope(|scope| {
            let due = self.workers.iter_mut().enumerate().filter(|(index, _)| wave.contains(index));
            let started = due.filter_map(|(index, Worker { seat, orders, told, .. })| {
                let orders = orders.take()?;
                seat.move_to(start);
                let was_told = |id: &FindingId| told.iter().any(|(known, _)| known == id);
                Some((index, scope.spawn(move || worker::work(seat, orders, was_told))))
            });
            started.collect::<Vec<_>>().into_iter().map(|(index, it)| (index, joined(it))).collect()
        })
    }

    fn take_in(
        &mut self,
        index: usize,
        report: WorkerReport,
        review: &mut Review,
    ) -> Option<String> {
        self.pleas.extend(report.appeals.into_iter().map(|it| (it.finding, it.argument)));
        if !review.assignments.is_empty() {
            report
                .wants
                .iter()
                .for_each(|wanted| self.grant(index, wanted, &mut review.assignments));
        }
        report.gave_up
    }

    /// Handles a worker's request for a path. An unowned path is granted. Otherwise its owners are
    /// asked to make the change.
    fn grant(
        &mut self,
        index: usize,
        PathRequest { path, reason }: &PathRequest,
        assignments: &mut [Assignment],
    ) {
        let others = (0..assignments.len()).filter(|&other| other != index);
        let has_it =
            |other: &usize| assignments[*other].paths.iter().any(|it| ownership::overlap(it, path));
        let owners: Vec<_> = others.filter(has_it).collect();
        if owners.is_empty() && !assignments[index].paths.contains(path) {
            assignments[index].paths.push(path.clone());
            self.workers[index].notices.push(format!("`{path}` is now yours to change."));
        }
        for owner in owners {
            let asker = &assignments[index].name;
            self.workers[owner]
                .notices
                .push(format!("`{asker}` asks for a change to `{path}`: {reason}"));
        }
    }

    /// Adds to `tree` what a worker changed in its own paths.
    fn merge(
        &self,
        index: usize,
        start: &TreeId,
        tree: &mut TreeId,
        review: &mut Review,
    ) -> Result<()> {
        let worked = self.workers[index].seat.tree();
        let Some(assignment) = review.assignments.get(index) else {
            tree.clone_from(worked);
            return Ok(());
        };
        let (store, mut edits) = (self.stage.solver.repository.store(), Vec::new());
        for changed in store.changes(start, worked)? {
            match ownership::owner(&review.assignments, &changed.path) {
                Some(owner) if owner.name == assignment.name => {
                    edits.push((changed.path, changed.new))
                }
                owner => review.trespasses.push(OutOfScopeEdit {
                    assignment: assignment.name.clone(),
                    path: changed.path.display().to_string(),
                    owner: owner.map(|owner| owner.name.clone()),
                }),
            }
        }
        if review.trespasses.iter().any(|it| it.assignment == assignment.name) {
            self.stage.workspaces.mark_edits_discarded();
        }
        *tree = store.edit(tree, &edits)?;
        Ok(())
    }

    pub fn has_news(&self, todos: &[Todo], judgement: &Judgement, review: &Review) -> bool {
        self.workers.iter().any(|worker| {
            !worker.notices.is_empty()
                || worker.due(todos, judgement, review).iter().any(|it| !worker.has_seen(it))
        })
    }

    /// Prepares the next message of each worker that has findings or notices.
    pub fn send_back(&mut self, todos: &[Todo], judgement: &Judgement, review: &Review) {
        for worker in &mut self.workers {
            let (findings, notices) =
                (worker.due(todos, judgement, review), std::mem::take(&mut worker.notices));
            if !(findings.is_empty() && notices.is_empty()) {
                // A worker that never started, because an earlier one gave up, has not read its
                // brief yet.
                let unread = worker.orders.take().map(|it| it + "\n\n").unwrap_or_default();
                worker.orders =
                    Some(unread + &worker::findings(&findings, &notices, judgement, review));
                worker.told.extend(findings.iter().map(|it| (it.id.clone(), it.ruling.is_some())));
            }
        }
    }
}

impl Worker<'_> {
    /// The findings to send to this worker: all of its blocking ones, and the warnings that it has
    /// not seen. Warnings about tests that already failed on the base are left out.
    fn due<'j>(
        &self,
        todos: &[Todo],
        judgement: &'j Judgement,
        review: &Review,
    ) -> Vec<&'j Finding> {
        let role = self.seat.role.to_string();
        let goes_back = judgement.verdict.findings.iter().filter(|finding| {
            let is_news =
                finding.kind != FindingKind::PreexistingFailure && !self.has_seen(finding);
            finding.blocking || finding.is_warning() && is_news
        });
        goes_back
            .filter(|it| todos::recipients(todos, it, review, judgement).contains(&role))
            .collect()
    }

    fn has_seen(&self, finding: &Finding) -> bool {
        self.told.contains(&(finding.id.clone(), finding.ruling.is_some()))
    }
}
