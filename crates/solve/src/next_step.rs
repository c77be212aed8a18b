//! Decides what follows a round's verdict.

use std::collections::HashSet;

use proofmark_gate::{Finding, FindingId, Kind, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Next {
    /// The blockers go back to the agent.
    Repair,
    /// Nothing blocks, but the agent has yet to see a warning.
    Review,
    /// The verdict stands.
    Conclude,
    /// Blockers remain, and there is no round left.
    OutOfRounds,
}

/// `told` holds the findings that the agent has already been sent.
pub fn next_step(verdict: &Verdict, told: &HashSet<FindingId>, rounds_left: u32) -> Next {
    let gave_up = verdict.findings.iter().any(|finding| finding.kind == Kind::GaveUp);
    let has_news = to_send(verdict, told).next().is_some();
    match (verdict.is_accepted(), rounds_left) {
        _ if gave_up => Next::Conclude,
        (false, 0) => Next::OutOfRounds,
        (false, _) => Next::Repair,
        (true, 1..) if has_news => Next::Review,
        (true, _) => Next::Conclude,
    }
}

/// Every blocker, and each warning once. An old failure is not the agent's to mend.
pub fn to_send<'a>(
    verdict: &'a Verdict,
    told: &HashSet<FindingId>,
) -> impl Iterator<Item = &'a Finding> {
    verdict.findings.iter().filter(|finding| {
        let is_news = finding.kind != Kind::PreexistingFailure && !told.contains(&finding.id);
        finding.blocking || finding.is_warning() && is_news
    })
}
