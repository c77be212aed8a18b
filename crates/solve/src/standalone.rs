//! Reviews a change that was made outside the run: the gate, then one verifier, and no worker.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::SystemTime;

use proofmark_gate::review::Review;
use proofmark_gate::{Gate, Judgement, Plan};
use proofmark_repo::TreeId;
use serde::{Deserialize, Serialize};

use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::run_context::RunContext;

/// The change that a run reviews, from the run's base to `candidate`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GivenChange {
    pub candidate: TreeId,
    /// Whether `candidate` was the working tree when the run began.
    pub is_working_tree: bool,
    pub base_time: SystemTime,
    /// In a conversation, an earlier tree whose tests must still pass, besides those of the base.
    pub earlier_tests: Option<TreeId>,
    pub plan: Plan,
    /// The review of an earlier attempt at the same task. Its requirements and probes carry over.
    pub earlier_review: Option<Review>,
}

pub(crate) fn review(context: &RunContext, change: &GivenChange) -> StepResult<Judgement> {
    let RunContext { solver, request, workspaces } = *context;
    let GivenChange { candidate, base_time, earlier_tests, plan, earlier_review, .. } = change;
    let gate =
        Gate::new(workspaces, request.run.clone(), plan.clone(), request.base.clone(), *base_time)
            .with_earlier_tests(earlier_tests.clone());
    let evaluator =
        CandidateEvaluator { context, gate: &gate, base_trial_done: &OnceLock::from(()) };
    let mut review = Review {
        task: request.task.clone(),
        basis: request.review,
        is_standalone: true,
        ..earlier_review.clone().filter(|it| it.task == request.task).unwrap_or_default()
    };
    let (gate_result, input) = (evaluator.run_gate(candidate)?, solver.journal.input()?);
    evaluator.evaluate(&gate_result, &mut review, &input, &HashMap::new())
}
