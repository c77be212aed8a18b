//! Merges an accepted patch into a destination that has changed since the run began. Evidence holds
//! for one tree only, so the merged tree is judged again.

use std::collections::HashMap;
use std::sync::OnceLock;

use proofmark_gate::review::VerifierFinding;
use proofmark_gate::{Judgement, Plan};
use proofmark_repo::{self as repo, Snapshot, TreeId};

use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::journal::{StepKey, StoredJudgement};
use crate::{Delivery, Destination, RunEvent, SolveRequest, Solver};

/// The most merges that are tried while the destination keeps changing.
const MAX_MERGES: usize = 3;

impl Solver<'_> {
    /// If the destination has changed, merges the patch into it and replaces `judgement` with that
    /// of the merged tree. Returns a delivery only if the patch is already there or cannot be
    /// delivered.
    pub(crate) fn merge_into_destination(
        &self,
        request: &SolveRequest,
        judgement: &mut Judgement,
    ) -> StepResult<Option<Delivery>> {
        let kept = |reason| Ok(Some(Delivery::Kept { reason }));
        for _ in 0..MAX_MERGES {
            if let Err(busy @ repo::Error::Busy) = self.repository.recover() {
                return kept(busy.to_string());
            }
            let (snapshot, verdict) = (self.repository.snapshot()?, &judgement.verdict);
            let (target, other_side) = match &request.destination {
                Destination::Branch(branch) => {
                    // A killed process may already have made the commit.
                    if let Some(commit) = self.repository.branch_holding(branch, &verdict.tree)? {
                        return Ok(Some(Delivery::Committed { branch: branch.clone(), commit }));
                    }
                    (self.repository.head_tree()?, "needs work that HEAD does not have")
                }
                _ => (snapshot.tree.clone(), "conflicts with edits made since the run began"),
            };
            if target == verdict.base_tree && self.merge_objections()?.is_empty() {
                break;
            }
            let merged = match self.repository.store().merge(&target, &judgement.patch) {
                _ if target == verdict.tree => target.clone(),
                Err(repo::Error::DoesNotApply(_)) => {
                    return kept(format!("the patch {other_side}"));
                }
                merged => merged?,
            };
            tracing::debug!(base = %verdict.base_tree, %target, %merged, "merged the patch into its destination");
            match request.destination {
                _ if merged != target => self.report(RunEvent::Merged),
                Destination::WorkingTree => return Ok(Some(Delivery::Applied)),
                _ => return kept("HEAD already has the patch".into()),
            }
            *judgement = self.judge_again(request, &snapshot, judgement, &target, &merged)?;
            if !judgement.verdict.is_accepted() {
                break;
            }
        }
        Ok(None)
    }

    fn judge_again(
        &self,
        request: &SolveRequest,
        snapshot: &Snapshot,
        Judgement { evidence, .. }: &Judgement,
        base: &TreeId,
        merged: &TreeId,
    ) -> StepResult<Judgement> {
        let (mut review, late) =
            (evidence.review.clone().unwrap_or_default(), self.merge_objections()?);
        review.standing.retain(|known| late.iter().all(|it| it.id() != known.id()));
        review.standing.extend(late);
        let judged = self.with_workspaces(request, snapshot, |context| {
            // Prefer the journal's plan, because in the evidence's copy secrets in commands are
            // redacted.
            let mut plan = self
                .journal
                .recall::<Plan>(&StepKey::Plan)?
                .unwrap_or_else(|| evidence.plan.clone());
            plan.waivers.clone_from(&evidence.plan.waivers);
            let (gate, input) = (context.gate(&plan, base), self.journal.input()?);
            let evaluator =
                CandidateEvaluator { context, gate: &gate, base_trial_done: &OnceLock::from(()) };
            evaluator.evaluate(&evaluator.run_gate(merged)?, &mut review, &input, &HashMap::new())
        })?;
        let mut objections: Vec<&VerifierFinding> = Vec::new();
        if judged.verdict.is_accepted() {
            self.journal.remember(&StepKey::Accepted, &StoredJudgement::new(&judged))?;
        } else if let Some(review) = &judged.evidence.review {
            objections.extend(review.examination.iter().flat_map(|it| &it.objections));
            objections.extend(&review.standing);
        }
        self.journal.remember(&StepKey::MergeObjections, &objections)?;
        Ok(judged)
    }

    fn merge_objections(&self) -> StepResult<Vec<VerifierFinding>> {
        Ok(self.journal.recall(&StepKey::MergeObjections)?.unwrap_or_default())
    }
}
