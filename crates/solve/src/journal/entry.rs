//! What a journal's lines hold.

use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_gate::review::UserFinding;
use proofmark_gate::{Evidence, Finding, FindingId, Judgement, RequirementResult, RunId};
use proofmark_model::Usage;
use proofmark_repo::{ObjectStore, Repository, TreeId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::key::StepKey;
use crate::{Delivery, ReceiptExtras, Result, Role, Todo};

pub(super) const VERSION: u32 = 2;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Header<S> {
    pub version: u32,
    pub start: S,
}

/// How a run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStart {
    pub run: RunId,
    pub began: SystemTime,
    pub task: String,
    pub team: bool,
    pub repository: PathBuf,
    /// Where the command was given, from the repository's root.
    pub subfolder: PathBuf,
    pub base: TreeId,
    pub receipt: PathBuf,
}

impl RunStart {
    pub fn new(run: RunId, task: String, repository: &Repository, base: TreeId) -> Self {
        Self {
            run,
            began: SystemTime::now(),
            task,
            team: false,
            repository: repository.root().into(),
            subfolder: repository.subfolder().into(),
            base,
            receipt: PathBuf::new(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JournalEntry {
    /// A process works on the run, and writes to this receipt.
    TakenUp {
        receipt: PathBuf,
    },
    /// The run's settings from here on, in a form that the command line defines.
    Settings(Box<RawValue>),
    /// A command line from a journal of version 1. It is only read, and never written.
    #[serde(skip)]
    CommandLineV1(Vec<String>),
    /// A finished step, which is not taken again.
    Step {
        key: StepKey,
        result: Box<RawValue>,
    },
    /// A worker's tree in the middle of a step.
    Saved {
        key: StepKey,
        tree: TreeId,
    },
    Session {
        seat: String,
        session: SavedConversation,
    },
    Spent {
        seat: String,
        role: Role,
        player: String,
        usage: Usage,
    },
    Judged(JudgedRound),
    Raised(UserFinding),
    Waived(FindingId),
    /// The person wants another try at a rejected run.
    Reopened,
    /// A tree is accepted, and no finding can be added any more.
    Closed,
    /// There is no verdict.
    Stopped {
        reason: String,
    },
    Ended {
        accepted: bool,
        reason: String,
        delivery: Option<Delivery>,
    },
}

/// A conversation that can be taken up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedConversation {
    pub player: String,
    pub id: String,
    /// The seat's turns that came before it.
    pub earlier_turns: usize,
}

/// How the latest round was judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JudgedRound {
    pub round: u32,
    pub findings: Vec<Finding>,
    pub todos: Vec<Todo>,
    pub ledger: Vec<RequirementResult>,
}

impl JudgedRound {
    pub fn of(round: u32, Judgement { verdict, evidence, .. }: &Judgement) -> Self {
        let todos = ReceiptExtras::read(evidence.review.as_ref()).todos;
        Self { round, findings: verdict.findings.clone(), todos, ledger: verdict.ledger.clone() }
    }
}

/// What people and programs outside the run have told it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct UserInput {
    pub raised: Vec<UserFinding>,
    pub waived: Vec<FindingId>,
    pub reopenings: u32,
}

/// A judgement as the journal holds it. The rest follows from the trees and the evidence.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredJudgement {
    evidence: Evidence,
    logs: Vec<String>,
}

impl StoredJudgement {
    pub fn of(Judgement { evidence, .. }: &Judgement) -> Self {
        let logs = evidence.executions.iter().map(|execution| execution.log.clone()).collect();
        Self { evidence: evidence.clone(), logs }
    }

    pub fn judgement(self, store: &ObjectStore) -> Result<Judgement> {
        let Self { mut evidence, logs } = self;
        evidence.executions.iter_mut().zip(logs).for_each(|(execution, log)| execution.log = log);
        Ok(Judgement::new(store.patch(&evidence.trees.base, &evidence.trees.candidate)?, evidence))
    }
}
