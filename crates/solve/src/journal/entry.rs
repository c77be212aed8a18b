//! The types that are stored in a journal's lines.

use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_gate::review::{ReviewBasis, UserFinding};
use proofmark_gate::{Evidence, Finding, FindingId, Judgement, RequirementResult, RunId};
use proofmark_model::Usage;
use proofmark_repo::{ObjectStore, TreeId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::key::StepKey;
use crate::{Delivery, GivenChange, ReceiptExtras, Result, Role, Todo};

pub(super) const VERSION: u32 = 2;

/// The first line of a journal.
#[derive(Serialize, Deserialize)]
pub(super) struct JournalHeader<S> {
    pub version: u32,
    pub start: S,
}

/// The facts about a run that are fixed when it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStart {
    pub run: RunId,
    pub began: SystemTime,
    pub task: String,
    pub team: bool,
    /// Absent for a team, and in a run that an earlier release began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewBasis>,
    /// The change under review, if the run writes none of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<GivenChange>,
    pub repository: PathBuf,
    /// The folder in which the command was run, relative to the repository's root.
    pub subfolder: PathBuf,
    pub base: TreeId,
    pub receipt: PathBuf,
}

/// One line of a journal after its header.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JournalEntry {
    /// A process has started or resumed the run, and writes to this receipt folder.
    TakenUp {
        receipt: PathBuf,
    },
    /// The run's settings from here on, in a form that the command line defines.
    Settings(Box<RawValue>),
    /// A command line from a journal of version 1. It is only read, and never written.
    #[serde(skip)]
    CommandLineV1(Vec<String>),
    /// The result of a finished step, which a resumed run does not repeat.
    Step {
        key: StepKey,
        result: Box<RawValue>,
    },
    /// A worker's unfinished tree, from which a resumed run continues the step.
    Saved {
        key: StepKey,
        tree: TreeId,
    },
    /// A backend began a new conversation in a role session.
    Session {
        #[serde(rename = "seat")]
        session_name: String,
        #[serde(rename = "session")]
        conversation: SavedConversation,
    },
    /// The usage of one model request, or of one turn of an external agent.
    Spent {
        #[serde(rename = "seat")]
        session_name: String,
        role: Role,
        #[serde(rename = "player")]
        backend: String,
        usage: Usage,
    },
    Judged(JudgedRound),
    Raised(UserFinding),
    Waived(FindingId),
    /// The user asked for another try at a rejected run.
    Reopened,
    /// A tree is accepted, and no finding can be added any more.
    Closed,
    /// The run stopped without a verdict.
    Stopped {
        reason: String,
    },
    Ended {
        accepted: bool,
        reason: String,
        delivery: Option<Delivery>,
    },
}

/// Identifies a backend's conversation, so that a resumed run can continue it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedConversation {
    #[serde(rename = "player")]
    pub backend: String,
    pub id: String,
    /// How many turns the role session had before this conversation began.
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
    pub fn new(round: u32, Judgement { verdict, evidence, .. }: &Judgement) -> Self {
        let todos = ReceiptExtras::read(evidence.review.as_ref()).todos;
        Self { round, findings: verdict.findings.clone(), todos, ledger: verdict.ledger.clone() }
    }
}

/// The findings, waivers and retry requests that the user has added from outside the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct UserInput {
    pub raised: Vec<UserFinding>,
    pub waived: Vec<FindingId>,
    pub reopenings: u32,
}

/// The stored part of a judgement. Its patch and verdict are recomputed from the evidence.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredJudgement {
    evidence: Evidence,
    logs: Vec<String>,
}

impl StoredJudgement {
    pub fn new(Judgement { evidence, .. }: &Judgement) -> Self {
        let logs = evidence.executions.iter().map(|execution| execution.log.clone()).collect();
        Self { evidence: evidence.clone(), logs }
    }

    pub fn judgement(self, store: &ObjectStore) -> Result<Judgement> {
        let Self { mut evidence, logs } = self;
        evidence.executions.iter_mut().zip(logs).for_each(|(execution, log)| execution.log = log);
        Ok(Judgement::new(store.patch(&evidence.trees.base, &evidence.trees.candidate)?, evidence))
    }
}
