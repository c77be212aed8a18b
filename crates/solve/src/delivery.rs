//! Seals the receipt, and puts an accepted patch where the person wants it.

use proofmark_agent::Limit;
use proofmark_gate::{Judgement, Verdict};
use proofmark_repo as repo;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Outcome, Progress, Request, Result, Solver};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    WorkingTree,
    /// A commit on a new branch from HEAD.
    Branch(String),
    /// The receipt alone.
    Nowhere,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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

impl Solver<'_> {
    pub(crate) fn conclude(&self, request: &Request, mut judgement: Judgement) -> Result<Outcome> {
        let mut conflict = None;
        for _ in 0..MERGES {
            let verdict = &judgement.verdict;
            if !verdict.is_accepted() || request.destination == Destination::Nowhere {
                break;
            }
            match self.catch_up(request, &judgement) {
                Ok(CaughtUp::Already) => break,
                Ok(CaughtUp::Judged(merged)) => judgement = *merged,
                Ok(CaughtUp::Conflict(reason)) => {
                    conflict = Some(Delivery::Kept { reason });
                    break;
                }
                Ok(CaughtUp::OutOfTime) => {
                    let patch = self.keep(&judgement.patch)?;
                    return Ok(Outcome::Limit { limit: Limit::Time, patch });
                }
                Err(error) => return self.keep(&judgement.patch).and(Err(error)),
            }
        }
        // First, so that no patch is ever delivered without its receipt.
        self.receipt.seal(&judgement)?;
        let delivery = match conflict {
            None if judgement.verdict.is_accepted() => {
                Some(self.deliver(request, &judgement.verdict))
            }
            other => other,
        };
        delivery.iter().for_each(|delivery| self.report(Progress::Delivered(delivery.clone())));
        Ok(Outcome::Judged { judgement: Box::new(judgement), delivery })
    }

    /// Evidence belongs to one tree, so a patch that is merged into another is judged again.
    fn catch_up(&self, request: &Request, judgement: &Judgement) -> Result<CaughtUp> {
        let snapshot = self.repository.snapshot()?;
        let (target, other_side) = match request.destination {
            Destination::Branch(_) => {
                (self.repository.head_tree()?, "needs work that HEAD does not have")
            }
            _ => (snapshot.tree.clone(), "conflicts with edits made during the run"),
        };
        if target == judgement.verdict.base_tree {
            return Ok(CaughtUp::Already);
        }
        let merged = match self.repository.store().merge(&target, &judgement.patch) {
            Err(repo::Error::DoesNotApply(_)) => {
                return Ok(CaughtUp::Conflict(format!("the patch {other_side}")));
            }
            merged => merged?,
        };
        self.report(Progress::Merged);
        let judged =
            self.with_gate(request, &snapshot, &target, |_, it| self.judge(it, &merged))?;
        Ok(judged.map_or(CaughtUp::OutOfTime, |judged| CaughtUp::Judged(Box::new(judged))))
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
    Conflict(String),
    OutOfTime,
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
