//! The orchestrator: runs the scouts, then rounds of work and judgement until a verdict is final.
//!
//! In each round the [`WorkerPool`] works, the [`CandidateEvaluator`] judges the tree, and
//! [`RoundOutcome::decide`] says what follows.

use std::sync::OnceLock;
use std::thread;

use proofmark_gate::review::Review;
use proofmark_gate::{FindingKind, Judgement, Plan, Verdict};
use proofmark_repo::TreeId;

use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::journal::{JournalEntry, JudgedRound, StepKey, UserInput};
use crate::repair_policy::{RepairDecision, RoundOutcome, StopCause};
use crate::roles::{contract_scout, scope_scout};
use crate::run_context::RunContext;
use crate::worker_pool::WorkerPool;
use crate::{NextStep, ReceiptExtras, RunEvent, SolveRequest, checks, todos};

/// The state that carries over from one round to the next.
struct Orchestrator<'a> {
    context: &'a RunContext<'a>,
    evaluator: CandidateEvaluator<'a>,
    worker_pool: WorkerPool<'a>,
    review: Review,
    extras: ReceiptExtras,
    round: u32,
    /// How many of the user's requests for another try have been acted on.
    reopenings: u32,
    /// The verdict of the round before.
    previous: Option<Verdict>,
    /// The gate's result for the last tree that was accepted but sent back with warnings.
    accepted: Option<Judgement>,
}

/// Runs the rounds, and returns the final judgement. `latest` is updated to the workers' newest
/// tree, so that the caller can keep their work after an error.
pub(crate) fn work(context: &RunContext, latest: &mut TreeId) -> StepResult<Judgement> {
    let RunContext { solver, request, .. } = *context;
    let plan = checks::choose(context)?;
    let gate = context.gate(&plan, &request.base);
    let (base_trial_cancel, base_trial_done) =
        (solver.cancel.until(solver.budget.deadline()), OnceLock::new());
    let judged = thread::scope(|scope| {
        scope.spawn(|| {
            if context.can_run_in_parallel() {
                // Run the base trial early. If that fails, the gate fails again later and reports
                // it.
                drop(gate.warm(&base_trial_cancel, &|event| solver.emit_gate(event)));
            }
            base_trial_done.set(())
        });
        let evaluator =
            CandidateEvaluator { context, gate: &gate, base_trial_done: &base_trial_done };
        let judged = Orchestrator::prepare(context, &plan, evaluator).and_then(|it| it.run(latest));
        base_trial_cancel.cancel();
        judged
    });
    solver.report(RunEvent::Refusals { refusals: request.agent.permissions.refusals() });
    judged
}

impl<'a> Orchestrator<'a> {
    fn prepare(
        context: &'a RunContext<'a>,
        plan: &Plan,
        evaluator: CandidateEvaluator<'a>,
    ) -> StepResult<Self> {
        let SolveRequest { task, review: basis, .. } = context.request;
        let mut review = Review { task: task.clone(), basis: *basis, ..Review::default() };
        if context.request.team {
            let (contract, assignments) = context.both(
                || contract_scout::write_contract(context),
                || scope_scout::divide(context),
            )?;
            (review.contract, review.assignments) = (Some(contract.clone()), assignments.clone());
            context.solver.report_once(
                &StepKey::ScoutsReported,
                RunEvent::Scouted { contract, assignments },
            )?;
        }
        let worker_pool = WorkerPool::new(context, plan, &review);
        Ok(Self {
            context,
            evaluator,
            worker_pool,
            review,
            extras: ReceiptExtras::default(),
            round: 0,
            reopenings: 0,
            previous: None,
            accepted: None,
        })
    }

    fn run(mut self, latest: &mut TreeId) -> StepResult<Judgement> {
        match self.run_rounds(latest) {
            Ok(it) if it.verdict.is_accepted() || it.evidence.gave_up.is_some() => Ok(it),
            ended if self.context.solver.cancel.is_cancelled() => ended,
            ended => self.fall_back().map_or(ended, Ok),
        }
    }

    fn run_rounds(&mut self, latest: &mut TreeId) -> StepResult<Judgement> {
        loop {
            self.round += 1;
            let (solver, round) = (self.context.solver, self.round);
            solver
                .report_once(&StepKey::RoundStarted { round }, RunEvent::RoundStarted { round })?;
            let gave_up = self.worker_pool.work(latest, &mut self.review)?;
            let gate_result = match gave_up {
                Some(reason) => self.evaluator.gate.give_up(latest, &reason)?,
                None => self.evaluator.run_gate(latest)?,
            };
            let (judgement, next) = self.judge(&gate_result)?;
            if !matches!(next, NextStep::Repair | NextStep::Review) {
                return Ok(judgement);
            }
            self.worker_pool.send_back(&self.extras.todos, &judgement, &self.review);
            if judgement.verdict.is_accepted() {
                self.accepted = Some(gate_result);
            }
            self.previous = Some(judgement.verdict);
        }
    }

    /// Judges a round's tree. Repeats if the user adds a finding or waiver before the result is
    /// final.
    fn judge(&mut self, gate_result: &Judgement) -> StepResult<(Judgement, NextStep)> {
        let journal = self.context.solver.journal;
        let (round, mut reading) = (self.round, 0);
        loop {
            reading += 1;
            let input =
                journal.once(&StepKey::UserInput { round, reading }, || Ok(journal.input()?))?;
            let judgement = self.evaluate(gate_result, &input)?;
            let next = journal
                .once(&StepKey::Decision { round, reading }, || self.decide(&judgement, &input))?;
            self.reopenings = input.reopenings;
            let is_settled = match next {
                NextStep::Repair | NextStep::Review => true,
                _ if judgement.verdict.is_accepted() => journal.close(&input.raised)?,
                _ => journal.input()? == input,
            };
            if is_settled {
                return Ok((judgement, next));
            }
        }
    }

    fn evaluate(&mut self, gate_result: &Judgement, input: &UserInput) -> StepResult<Judgement> {
        let mut judgement = self.evaluator.evaluate(
            gate_result,
            &mut self.review,
            input,
            &self.worker_pool.appeals,
        )?;
        todos::update(&mut self.extras.todos, &self.review, self.round, &judgement);
        self.extras.store_in(&mut self.review);
        judgement.evidence.review = Some(self.review.clone());
        Ok(judgement)
    }

    /// Applies the repair policy, and reports the round.
    fn decide(&self, judgement: &Judgement, input: &UserInput) -> StepResult<NextStep> {
        let (RunContext { solver, request, .. }, round) = (self.context, self.round);
        let (verdict, before) = (&judgement.verdict, self.previous.as_ref());
        let accepted = verdict.is_accepted();
        let decision = RoundOutcome {
            is_accepted: accepted,
            gave_up: verdict.findings.iter().any(|finding| finding.kind == FindingKind::GaveUp),
            is_unchanged: before
                .is_some_and(|it| it.tree == verdict.tree && it.blockers == verdict.blockers),
            has_new_feedback: self.worker_pool.has_new_feedback(
                &self.extras.todos,
                judgement,
                &self.review,
            ),
            user_asked_to_retry: input.reopenings > self.reopenings,
            rounds_left: request.max_rounds.saturating_sub(round),
        }
        .decide();
        let next = NextStep::from(decision);
        let Verdict { reason, blockers, .. } = verdict.clone();
        solver.journal.append(JournalEntry::Judged(JudgedRound::new(round, judgement)))?;
        solver.report(match decision == RepairDecision::Stop(StopCause::NoProgress) {
            true => RunEvent::RoundUnchanged { round },
            false => RunEvent::RoundJudged { round, accepted, reason, blockers, next },
        });
        Ok(next)
    }

    /// Returns the judgement of an earlier accepted tree, unless later findings also reject that
    /// tree.
    fn fall_back(&mut self) -> Option<Judgement> {
        let (solver, gate_result) = (self.context.solver, self.accepted.take()?);
        self.review.trespasses.clear();
        self.worker_pool.appeals.clear();
        let input = solver.journal.input().ok()?;
        let judgement = self.evaluate(&gate_result, &input).ok()?;
        let stands = judgement.verdict.is_accepted() && solver.journal.close(&input.raised).ok()?;
        stands.then(|| solver.report(RunEvent::FellBack)).map(|()| judgement)
    }
}
