//! Seals the receipt, and puts an accepted patch where the person wants it.

use std::collections::HashMap;
use std::sync::OnceLock;

use proofmark_gate::review::Objection;
use proofmark_gate::{Judgement, Verdict};
use proofmark_repo as repo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assessment::{Assessor, Stored};
use crate::error::Step;
use crate::journal::{Entry, Standing};
use crate::solver::ACCEPTED;
use crate::{Outcome, Progress, Request, Solver};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    WorkingTree,
    /// A commit on a new branch from HEAD.
    Branch(String),
    /// The receipt alone.
    Nowhere,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "delivery", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    Applied,
    Committed {
        branch: String,
        commit: String,
    },
    /// It is in the receipt, as was asked.
    Stored,
    /// It is only in the receipt, because it could not go where it was meant to.
    Kept {
        reason: String,
    },
}

/// How often a destination that keeps moving is caught up with.
const MERGES: usize = 3;

/// The step that holds what was objected to a merged tree. It may be true of the accepted one too.
const LATE_OBJECTIONS: &str = "late-objections";

impl Solver<'_> {
    pub(crate) fn conclude(&self, request: &Request, mut judgement: Judgement) -> Step<Outcome> {
        let is_due = |it: &Judgement| {
            it.verdict.is_accepted() && request.destination != Destination::Nowhere
        };
        // Runs that end together would otherwise keep moving the tree under each other.
        let _turn =
            is_due(&judgement).then(|| self.repository.await_turn(self.cancel)).transpose()?;
        let mut settled = None;
        for _ in 0..MERGES {
            if !is_due(&judgement) {
                break;
            }
            match self.catch_up(request, &judgement)? {
                CaughtUp::Already => break,
                CaughtUp::Judged(merged) => judgement = *merged,
                CaughtUp::Settled(delivery) => {
                    settled = Some(delivery);
                    break;
                }
            }
        }
        let (round, costs) = self.journal.read(|state| (state.standing.round, state.costs()))?;
        self.journal.append(Entry::Judged(Standing::of(round, &judgement)))?;
        judgement.evidence.review.iter_mut().for_each(|review| review.costs = costs.clone());
        // First, so that no patch is ever delivered without its receipt.
        self.receipt.seal(&judgement)?;
        let Judgement { verdict, .. } = &judgement;
        let accepted = verdict.is_accepted();
        let delivery = accepted.then(|| settled.unwrap_or_else(|| self.deliver(request, verdict)));
        delivery.iter().for_each(|delivery| self.report(Progress::Delivered(delivery.clone())));
        let reason = verdict.reason.clone();
        self.journal.append(Entry::Ended { accepted, reason, delivery: delivery.clone() })?;
        Ok(Outcome::Judged { judgement: Box::new(judgement), delivery })
    }

    /// Evidence belongs to one tree, so a patch that is merged into another is judged again.
    fn catch_up(&self, request: &Request, judgement: &Judgement) -> Step<CaughtUp> {
        let kept = |reason| Ok(CaughtUp::Settled(Delivery::Kept { reason }));
        if let Err(busy @ repo::Error::Busy) = self.repository.recover() {
            return kept(busy.to_string());
        }
        let snapshot = self.repository.snapshot()?;
        let (target, other_side) = match &request.destination {
            Destination::Branch(branch) => {
                // A process that was killed may have got this far.
                if let Some(commit) =
                    self.repository.branch_holding(branch, &judgement.verdict.tree)?
                {
                    return Ok(CaughtUp::Settled(Delivery::Committed {
                        branch: branch.clone(),
                        commit,
                    }));
                }
                (self.repository.head_tree()?, "needs work that HEAD does not have")
            }
            _ => (snapshot.tree.clone(), "conflicts with edits made since the run began"),
        };
        let objections: Vec<Objection> = self.journal.recall(LATE_OBJECTIONS)?.unwrap_or_default();
        if target == judgement.verdict.base_tree && objections.is_empty() {
            return Ok(CaughtUp::Already);
        }
        let merged = match self.repository.store().merge(&target, &judgement.patch) {
            _ if target == judgement.verdict.tree => target.clone(),
            Err(repo::Error::DoesNotApply(_)) => return kept(format!("the patch {other_side}")),
            merged => merged?,
        };
        match request.destination {
            _ if merged != target => {}
            Destination::WorkingTree => return Ok(CaughtUp::Settled(Delivery::Applied)),
            _ => return kept("HEAD already has the patch".into()),
        }
        self.report(Progress::Merged);
        let judged = self.on_stage(request, &snapshot, |stage| {
            let gate = stage.gate(&judgement.evidence.plan, &target);
            let assessor = Assessor { stage, gate: &gate, base_is_tried: &OnceLock::from(()) };
            let mut review = judgement.evidence.review.clone().unwrap_or_default();
            review.standing.retain(|known| objections.iter().all(|it| it.id() != known.id()));
            review.standing.extend(objections);
            let input = self.journal.input()?;
            assessor.assess(&assessor.try_out(&merged)?, &mut review, &input, &HashMap::new())
        })?;
        let mut objections = Vec::new();
        match &judged.evidence.review {
            _ if judged.verdict.is_accepted() => {
                self.journal.remember(ACCEPTED, &Stored::of(&judged))?
            }
            Some(it) => objections
                .extend(it.examination.iter().flat_map(|it| &it.objections).chain(&it.standing)),
            None => {}
        }
        self.journal.remember(LATE_OBJECTIONS, &objections)?;
        Ok(CaughtUp::Judged(Box::new(judged)))
    }

    fn deliver(&self, request: &Request, verdict: &Verdict) -> Delivery {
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
                let commit = self.repository.commit_to_branch(branch, &verdict.tree, &message)?;
                Ok(Delivery::Committed { branch: branch.clone(), commit })
            }),
        };
        delivered.unwrap_or_else(|error| Delivery::Kept { reason: error.to_string() })
    }
}

enum CaughtUp {
    Already,
    Judged(Box<Judgement>),
    /// There is nothing left to deliver, or no way to.
    Settled(Delivery),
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
