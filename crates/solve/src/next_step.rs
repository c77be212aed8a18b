//! Decides what follows a round's verdict.

use proofmark_gate::{Kind, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Next {
    /// The blockers go back to the workers.
    Repair,
    /// Nothing blocks, but a worker has yet to see a warning.
    Review,
    /// The verdict stands.
    Conclude,
    /// Blockers remain, and there is no round left.
    OutOfRounds,
}

#[derive(Clone, Copy)]
pub struct Prospects {
    /// Whether the round left the tree and what blocks it as they were.
    pub is_unchanged: bool,
    /// Whether there is something that a worker has not been told.
    pub has_news: bool,
    /// Whether the person has asked for another try.
    pub is_reopened: bool,
    pub rounds_left: u32,
}

impl Prospects {
    pub fn is_in_vain(self) -> bool {
        self.is_unchanged && !self.has_news && !self.is_reopened
    }
}

pub fn next_step(verdict: &Verdict, prospects: Prospects) -> Next {
    let Prospects { has_news, is_reopened, rounds_left, .. } = prospects;
    let gave_up = verdict.findings.iter().any(|finding| finding.kind == Kind::GaveUp);
    match (verdict.is_accepted(), rounds_left) {
        _ if gave_up && !is_reopened || prospects.is_in_vain() => Next::Conclude,
        (false, 0) => Next::OutOfRounds,
        (false, _) => Next::Repair,
        (true, 1..) if has_news => Next::Review,
        (true, _) => Next::Conclude,
    }
}
