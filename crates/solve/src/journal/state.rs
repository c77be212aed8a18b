//! The state of a run, computed by applying its journal's entries in order.

use std::collections::HashMap;
use std::path::PathBuf;

use proofmark_gate::review::UserFinding;
use proofmark_gate::{Finding, FindingId, RequirementResult, RunId};
use proofmark_model::Usage;
use proofmark_repo::TreeId;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::entry::{JournalEntry, JudgedRound, RunStart, SavedConversation, UserInput};
use super::key::StepKey;
use super::session_record::{self, SessionRecord};
use crate::{Delivery, Role, RoleCost, Todo};

/// The result of applying a journal's entries.
#[derive(Default)]
pub(crate) struct JournalState {
    pub steps: HashMap<StepKey, Box<RawValue>>,
    pub saved: HashMap<StepKey, TreeId>,
    /// Each role session's current conversation and that conversation's usage, by session name.
    pub conversations: HashMap<String, (SavedConversation, Usage)>,
    pub session_records: Vec<SessionRecord>,
    pub input: UserInput,
    pub is_closed: bool,
    pub judged: JudgedRound,
    pub(super) settings: Option<Box<RawValue>>,
    pub(super) command_lines_v1: Vec<Vec<String>>,
    spent: Vec<((Role, String), Usage)>,
    receipt: Option<PathBuf>,
    end: Option<RunPhase>,
    /// The last successful delivery. A later attempt that fails does not replace it.
    delivered: Option<Delivery>,
}

/// The current state of a `solve` or `review` run, as read from its journal.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunStatus {
    pub run: RunId,
    pub task: String,
    pub team: bool,
    /// Whether the run only reviews a change that was made outside it.
    pub review_only: bool,
    pub repository: String,
    pub receipt: String,
    #[serde(flatten)]
    pub phase: RunPhase,
    /// The number of the latest judged round, or 0 if there is none. `findings`, `todos` and
    /// `ledger` describe that round.
    pub round: u32,
    pub findings: Vec<Finding>,
    pub todos: Vec<Todo>,
    pub ledger: Vec<RequirementResult>,
    /// Findings that the user has added since that round was judged.
    pub unread: Vec<UserFinding>,
    /// The ids of all findings that the user has waived with `finding waive`.
    pub waived: Vec<FindingId>,
    pub costs: Vec<RoleCost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum RunPhase {
    Running,
    /// The run ended without a verdict, and can be resumed.
    Stopped {
        reason: String,
    },
    Accepted {
        reason: String,
        delivery: Option<Delivery>,
    },
    Rejected {
        reason: String,
    },
}

impl RunStatus {
    pub fn usage(&self) -> Usage {
        total(self.costs.iter())
    }

    pub fn usage_of(&self, role: &Role) -> Usage {
        total(self.costs.iter().filter(|cost| cost.role == role.to_string()))
    }

    /// Whether the run's patch was accepted, but has not reached the working tree or a branch.
    pub fn is_undelivered(&self) -> bool {
        let RunPhase::Accepted { delivery, .. } = &self.phase else { return false };
        !self.review_only
            && !matches!(delivery, Some(Delivery::Applied | Delivery::Committed { .. }))
    }

    /// Whether a finding was added or waived after the latest round was judged.
    pub fn has_unread_input(&self) -> bool {
        let is_waived = |finding: &Finding| finding.blocking && self.waived.contains(&finding.id);
        !self.unread.is_empty() || self.findings.iter().any(is_waived)
    }
}

fn total<'a>(costs: impl Iterator<Item = &'a RoleCost>) -> Usage {
    let mut total = Usage::default();
    for &RoleCost { input_tokens, output_tokens, dollars: cost, .. } in costs {
        total += Usage { input_tokens, output_tokens, cost, ..Usage::default() };
    }
    total
}

impl JournalState {
    pub(super) fn apply(&mut self, entry: JournalEntry) {
        session_record::apply(&mut self.session_records, &entry);
        match entry {
            JournalEntry::TakenUp { receipt } => (self.receipt, self.end) = (Some(receipt), None),
            JournalEntry::Settings(settings) => self.settings = Some(settings),
            JournalEntry::CommandLineV1(arguments) => self.command_lines_v1.push(arguments),
            JournalEntry::Step { key, result } => _ = self.steps.insert(key, result),
            JournalEntry::Saved { key, tree } => _ = self.saved.insert(key, tree),
            JournalEntry::Session { session_name, conversation } => {
                self.conversations.insert(session_name, (conversation, Usage::default()));
            }
            JournalEntry::Spent { session_name, role, backend, usage } => {
                self.conversations.entry(session_name).and_modify(|(_, used)| *used += usage);
                let who = (role, backend);
                match self.spent.iter_mut().find(|(known, _)| *known == who) {
                    Some((_, used)) => *used += usage,
                    None => self.spent.push((who, usage)),
                }
            }
            JournalEntry::Judged(round) => self.judged = round,
            JournalEntry::Raised(raised) => self.input.raised.push(raised),
            JournalEntry::Waived(id) => self.input.waived.push(id),
            JournalEntry::Reopened => {
                (self.input.reopenings, self.end) = (self.input.reopenings + 1, None)
            }
            JournalEntry::Closed => self.is_closed = true,
            JournalEntry::Stopped { reason } => self.end = Some(RunPhase::Stopped { reason }),
            JournalEntry::Ended { accepted: true, reason, delivery } => {
                if matches!(delivery, Some(Delivery::Applied | Delivery::Committed { .. })) {
                    self.delivered.clone_from(&delivery);
                }
                let delivery = self.delivered.clone().or(delivery);
                self.end = Some(RunPhase::Accepted { reason, delivery });
            }
            JournalEntry::Ended { reason, .. } => self.end = Some(RunPhase::Rejected { reason }),
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        matches!(self.end, Some(RunPhase::Accepted { .. }))
    }

    /// The total usage of all roles.
    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.spent.iter().for_each(|(_, usage)| total += *usage);
        total
    }

    pub fn costs(&self) -> Vec<RoleCost> {
        let cost = |((role, backend), usage): &((Role, String), Usage)| RoleCost {
            role: role.to_string(),
            backend: backend.clone(),
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            dollars: usage.cost,
        };
        self.spent.iter().map(cost).collect()
    }

    pub(super) fn status(&self, start: &RunStart, is_live: bool) -> RunStatus {
        let JudgedRound { round, findings, todos, ledger } = self.judged.clone();
        let mut unread = self.input.raised.clone();
        unread.retain(|raised| findings.iter().all(|finding| finding.id != raised.id()));
        let killed = || RunPhase::Stopped { reason: "its process is gone".into() };
        RunStatus {
            run: start.run.clone(),
            task: start.task.clone(),
            team: start.team,
            review_only: start.given.is_some(),
            repository: start.repository.display().to_string(),
            receipt: self.receipt.as_ref().unwrap_or(&start.receipt).display().to_string(),
            phase: if is_live {
                RunPhase::Running
            } else {
                self.end.clone().unwrap_or_else(killed)
            },
            round,
            findings,
            todos,
            ledger,
            unread,
            waived: self.input.waived.clone(),
            costs: self.costs(),
        }
    }
}
