//! Seals the receipt, and delivers an accepted patch to the working tree or a branch.

use proofmark_gate::{Judgement, Verdict};
use proofmark_repo::NewCommit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::StepResult;
use crate::journal::{JournalEntry, JudgedRound};
use crate::{ReceiptExtras, RunEvent, SolveOutcome, SolveRequest, Solver};

/// Where an accepted patch goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    WorkingTree,
    /// A commit on a new branch from HEAD.
    Branch(String),
    /// The patch is only stored in the receipt.
    Nowhere,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "delivery", rename_all = "snake_case")]
pub enum Delivery {
    Applied,
    Committed {
        branch: String,
        commit: String,
    },
    /// The patch is only in the receipt, as the user asked with `--no-apply`.
    Stored,
    /// The patch is only in the receipt, because applying or committing it failed.
    Kept {
        reason: String,
    },
}

impl Solver<'_> {
    pub(crate) fn conclude(
        &self,
        request: &SolveRequest,
        mut judgement: Judgement,
    ) -> StepResult<SolveOutcome> {
        let is_due = judgement.verdict.is_accepted() && request.destination != Destination::Nowhere;
        // Without this lock, runs that finish together would keep invalidating each other's merges.
        let _turn = is_due.then(|| self.repository.lock_delivery(self.cancel)).transpose()?;
        let settled =
            if is_due { self.merge_into_destination(request, &mut judgement)? } else { None };
        let (round, costs) = self.journal.read(|state| (state.judged.round, state.costs()))?;
        self.journal.append(JournalEntry::Judged(JudgedRound::new(round, &judgement)))?;
        let extras =
            ReceiptExtras { costs, ..ReceiptExtras::read(judgement.evidence.review.as_ref()) };
        judgement.evidence.review.iter_mut().for_each(|review| extras.store_in(review));
        // First, so that no patch is ever delivered without its receipt.
        self.receipt.seal(&judgement, &extras.tables())?;
        let Judgement { verdict, .. } = &judgement;
        let accepted = verdict.is_accepted();
        let delivery = (accepted && request.given.is_none())
            .then(|| settled.unwrap_or_else(|| self.deliver(request, &judgement)));
        let undelivered = matches!(delivery, Some(Delivery::Kept { .. }));
        tracing::debug!(accepted, destination = ?request.destination, undelivered, "ended the run");
        if let (Some(Delivery::Applied), Some(displaced)) = (&delivery, self.displaced.get()) {
            // The patch is applied even if this fails, and the user has been told where the files
            // are.
            let _ = self.repository.add_ignored_files(displaced);
        }
        delivery.iter().for_each(|delivery| self.report(RunEvent::Delivered(delivery.clone())));
        let reason = verdict.reason.clone();
        self.journal.append(JournalEntry::Ended {
            accepted,
            reason,
            delivery: delivery.clone(),
        })?;
        Ok(SolveOutcome::Judged { judgement: Box::new(judgement), delivery })
    }

    fn deliver(
        &self,
        request: &SolveRequest,
        Judgement { verdict, evidence, .. }: &Judgement,
    ) -> Delivery {
        let moved = || Delivery::Kept { reason: "the repository kept changing".into() };
        let delivered = match &request.destination {
            Destination::Nowhere => Ok(Delivery::Stored),
            Destination::WorkingTree => {
                let switched =
                    self.repository.switch_working_tree(&verdict.base_tree, &verdict.tree);
                switched.map(|switched| if switched { Delivery::Applied } else { moved() })
            }
            Destination::Branch(branch) => self.repository.head_tree().and_then(|head| {
                if head != verdict.base_tree {
                    return Ok(moved());
                }
                let message = commit_message(&request.task, verdict);
                let time_limit = evidence.plan.check_timeout();
                let new = NewCommit { branch, tree: &verdict.tree, message: &message, time_limit };
                let commit = self.repository.commit_to_branch(&new, self.host, self.cancel)?;
                Ok(Delivery::Committed { branch: branch.clone(), commit })
            }),
        };
        delivered.unwrap_or_else(|error| Delivery::Kept { reason: error.to_string() })
    }
}

fn commit_message(task: &str, verdict: &Verdict) -> String {
    const SUBJECT: usize = 72;
    let mut lines = task.lines().map(|line| line.trim_start_matches(['#', ' ']).trim());
    let first = lines.find(|line| !line.is_empty()).unwrap_or("Apply an accepted patch");
    let mut subject: String = first.chars().filter(|letter| !letter.is_control()).collect();
    if subject.len() > SUBJECT {
        subject.truncate(subject.floor_char_boundary(SUBJECT - 1));
        subject.push('…');
    }
    let Verdict { reason, run, patch_sha256, .. } = verdict;
    format!(
        "{subject}\n\nAccepted by Proofmark: {reason}.\n\n\
         Proofmark-Run: {run}\nProofmark-Patch-SHA256: {patch_sha256}\n"
    )
}
