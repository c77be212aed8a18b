//! Runs the workers of each round, keeps each to its assigned paths, and merges their edits.

use std::collections::{HashMap, HashSet};
use std::thread;

use proofmark_gate::review::{Assignment, OutOfScopeEdit, Review};
use proofmark_gate::{Finding, FindingId, FindingKind, Judgement, Plan, SimilarCode};
use proofmark_repo::TreeId;

use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::roles::worker::{self, PathRequest, WorkerReport};
use crate::run_context::{RunContext, joined};
use crate::todos::{self, Todo};
use crate::{Result, Role, ownership};

/// All the workers of a run.
pub(crate) struct WorkerPool<'a> {
    context: &'a RunContext<'a>,
    /// In the order of the assignments. A solo run has one worker and no assignment.
    workers: Vec<Worker<'a>>,
    /// The workers' appeals from the latest round: the argument against each finding.
    pub appeals: HashMap<FindingId, String>,
}

/// One worker's session, and what it has been told or is still to be told.
struct Worker<'a> {
    session: RoleSession<'a>,
    /// The worker's next message. If it is `None`, the worker skips the round.
    next_message: Option<String>,
    /// Notes for its next message about paths that were granted to it or requested from it.
    notices: Vec<String>,
    /// The findings that the worker was sent, and whether each had a ruling at the time.
    sent_findings: HashSet<(FindingId, bool)>,
    /// Similar code is only a hint, so it sends a worker back at most once.
    has_seen_similar_code: bool,
}

impl<'a> WorkerPool<'a> {
    pub fn new(context: &'a RunContext<'a>, plan: &Plan, review: &Review) -> Self {
        let new_worker = |assignment: Option<&Assignment>| {
            let role = assignment.map_or_else(Role::worker, |it| Role::for_assignment(&it.name));
            let name = role.to_string().replace(':', "-");
            let next_message = worker::brief(context, plan, review, assignment);
            let session = RoleSession::new(context, role, name, context.request.base.clone());
            Worker {
                session,
                next_message: Some(next_message),
                notices: Vec::new(),
                sent_findings: HashSet::new(),
                has_seen_similar_code: false,
            }
        };
        let workers = match &review.assignments[..] {
            [] => vec![new_worker(None)],
            assignments => assignments.iter().map(Some).map(new_worker).collect(),
        };
        Self { context, workers, appeals: HashMap::new() }
    }

    /// Runs one round, and merges the edits into `tree` even on an error. If a worker gave up,
    /// returns its reason.
    pub fn work(&mut self, tree: &mut TreeId, review: &mut Review) -> StepResult<Option<String>> {
        self.appeals.clear();
        review.trespasses.clear();
        let mut waves = ownership::waves(&review.assignments);
        waves.extend(review.assignments.is_empty().then(|| vec![0]));
        if !self.context.can_run_in_parallel() {
            waves = waves.concat().into_iter().map(|index| vec![index]).collect();
        }
        for wave in waves {
            let (start, mut ended) = (tree.clone(), StepResult::Ok(None));
            for (index, report) in self.run_wave(&wave, &start) {
                let gave_up = report.map(|report| self.apply_report(index, report, review));
                self.merge(index, &start, tree, review)?;
                ended = ended.and_then(|earlier: Option<String>| Ok(earlier.or(gave_up?)));
            }
            if let Some(reason) = ended? {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    fn run_wave(
        &mut self,
        wave: &[usize],
        start: &TreeId,
    ) -> Vec<(usize, StepResult<WorkerReport>)> {
        thread::scope(|scope| {
            let in_wave =
                self.workers.iter_mut().enumerate().filter(|(index, _)| wave.contains(index));
            let started = in_wave.filter_map(
                |(index, Worker { session, next_message, sent_findings, .. })| {
                    let next_message = next_message.take()?;
                    session.move_to(start);
                    let was_told =
                        |id: &FindingId| sent_findings.iter().any(|(known, _)| known == id);
                    Some((
                        index,
                        scope.spawn(move || worker::work(session, next_message, was_told)),
                    ))
                },
            );
            started.collect::<Vec<_>>().into_iter().map(|(index, it)| (index, joined(it))).collect()
        })
    }

    fn apply_report(
        &mut self,
        index: usize,
        report: WorkerReport,
        review: &mut Review,
    ) -> Option<String> {
        self.appeals.extend(report.appeals.into_iter().map(|it| (it.finding, it.argument)));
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
        let worked = self.workers[index].session.tree();
        let Some(assignment) = review.assignments.get(index) else {
            tree.clone_from(worked);
            return Ok(());
        };
        let (store, mut edits) = (self.context.solver.repository.store(), Vec::new());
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
            self.context.workspaces.mark_edits_discarded();
        }
        *tree = store.edit(tree, &edits)?;
        Ok(())
    }

    /// Whether any worker has a finding or notice that it has not been sent yet.
    pub fn has_new_feedback(&self, todos: &[Todo], judgement: &Judgement, review: &Review) -> bool {
        self.workers.iter().any(|worker| {
            !worker.notices.is_empty()
                || !worker.similar_code_due(judgement, review).is_empty()
                || worker
                    .findings_due(todos, judgement, review)
                    .iter()
                    .any(|it| !worker.has_seen(it))
        })
    }

    /// Prepares the next message of each worker that has findings or notices.
    pub fn send_back(&mut self, todos: &[Todo], judgement: &Judgement, review: &Review) {
        for worker in &mut self.workers {
            let (findings, notices) = (
                worker.findings_due(todos, judgement, review),
                std::mem::take(&mut worker.notices),
            );
            let similar_code = worker.similar_code_due(judgement, review);
            worker.has_seen_similar_code |= !similar_code.is_empty();
            for defect in judgement.defects().iter().filter(|it| findings.contains(&it.finding)) {
                worker.session.add_script(worker::probe_file(defect.finding), &defect.probe.script);
            }
            if !(findings.is_empty() && notices.is_empty() && similar_code.is_empty()) {
                // A worker that never started, because an earlier one gave up, has not read its
                // brief yet.
                let unread = worker.next_message.take().map(|it| it + "\n\n").unwrap_or_default();
                worker.next_message =
                    Some(unread + &worker::findings(&findings, &notices, &similar_code, judgement));
                worker
                    .sent_findings
                    .extend(findings.iter().map(|it| (it.id.clone(), it.ruling.is_some())));
            }
        }
    }
}

impl Worker<'_> {
    /// The findings to send to this worker: all of its blocking ones, and the warnings that it has
    /// not seen. Warnings about tests that already failed on the base are left out.
    fn findings_due<'j>(
        &self,
        todos: &[Todo],
        judgement: &'j Judgement,
        review: &Review,
    ) -> Vec<&'j Finding> {
        let role = self.session.role.to_string();
        let goes_back = judgement.verdict.findings.iter().filter(|finding| {
            let is_new_warning =
                finding.kind != FindingKind::PreexistingFailure && !self.has_seen(finding);
            finding.blocking || finding.is_warning() && is_new_warning
        });
        goes_back
            .filter(|it| todos::recipients(todos, it, review, judgement).contains(&role))
            .collect()
    }

    /// The hints about lines that this worker replaced, unless it has had its hint.
    fn similar_code_due<'j>(
        &self,
        judgement: &'j Judgement,
        review: &Review,
    ) -> Vec<&'j SimilarCode> {
        let is_own = |it: &&SimilarCode| {
            let owner = ownership::owner(&review.assignments, it.replaced_in.as_ref());
            owner.is_none_or(|it| Role::for_assignment(&it.name) == self.session.role)
        };
        let found = judgement.evidence.change.similar_code.iter();
        found.filter(|it| !self.has_seen_similar_code && is_own(it)).collect()
    }

    fn has_seen(&self, finding: &Finding) -> bool {
        self.sent_findings.contains(&(finding.id.clone(), finding.ruling.is_some()))
    }
}
