//! Decides whether an agent is sent back to repair its work.
//!
//! `solve`, the interactive agent's `/goal` and the stop hook each drive an agent in their own way,
//! but all of them describe the round that just ended as a [`RoundOutcome`] and follow [`RoundOutcome::decide`].

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How often the gate may judge an agent's work when the user sets no limit.
pub const DEFAULT_MAX_ROUNDS: NonZeroU32 = NonZeroU32::new(5).unwrap();

/// How one round of an agent's work ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundOutcome {
    /// The gate accepted the tree.
    pub is_accepted: bool,
    /// The agent said that the task cannot be done honestly.
    pub gave_up: bool,
    /// The tree and its blocking findings are the same as after the previous round.
    pub is_unchanged: bool,
    /// There is a warning, ruling or request that the agent has not been told yet.
    ///
    /// Only `solve` sets this. It works in a private copy, so it can return to the accepted tree if
    /// the extra round goes wrong, which is not possible in the user's own working tree.
    pub has_new_feedback: bool,
    /// The user asked for another try after the work had stopped, with `proofmark resume`.
    pub user_asked_to_retry: bool,
    /// How many more rounds the user's limit allows.
    pub rounds_left: u32,
}

/// What follows a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairDecision {
    /// The work is accepted and finished.
    Accept,
    /// The blocking findings go back to the agent.
    Repair,
    /// The work is accepted, but the agent gets one look at warnings that it has not seen.
    ShowWarnings,
    /// The agent is not sent back, and the latest verdict stands.
    Stop(StopCause),
}

/// Why an agent is not sent back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    GaveUp,
    /// The agent changed nothing, so the same findings would only get the same answer.
    NoProgress,
    OutOfRounds,
}

impl RoundOutcome {
    pub fn decide(self) -> RepairDecision {
        let is_stuck = self.is_unchanged && !self.has_new_feedback;
        let decision = match self {
            Self { gave_up: true, user_asked_to_retry: false, .. } => {
                RepairDecision::Stop(StopCause::GaveUp)
            }
            Self { user_asked_to_retry: false, .. } if is_stuck => {
                RepairDecision::Stop(StopCause::NoProgress)
            }
            Self { is_accepted: false, rounds_left: 0, .. } => {
                RepairDecision::Stop(StopCause::OutOfRounds)
            }
            Self { is_accepted: false, .. } => RepairDecision::Repair,
            Self { has_new_feedback: true, rounds_left: 1.., .. } => RepairDecision::ShowWarnings,
            Self { is_accepted: true, .. } => RepairDecision::Accept,
        };
        tracing::debug!(round = ?self, ?decision, "applied the repair policy");
        decision
    }
}

/// What the run does after the gate has judged a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    /// The blocking findings go back to the workers.
    Repair,
    /// No finding blocks, but a warning that the workers have not seen yet goes back to them.
    Review,
    /// The run ends with this round's verdict.
    Conclude,
    /// Blocking findings remain, and there is no round left.
    OutOfRounds,
}

impl From<RepairDecision> for NextStep {
    fn from(decision: RepairDecision) -> Self {
        match decision {
            RepairDecision::Repair => Self::Repair,
            RepairDecision::ShowWarnings => Self::Review,
            RepairDecision::Stop(StopCause::OutOfRounds) => Self::OutOfRounds,
            RepairDecision::Accept | RepairDecision::Stop(_) => Self::Conclude,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::RepairDecision::{Accept, Repair, ShowWarnings, Stop};
    use super::StopCause::{GaveUp, NoProgress, OutOfRounds};
    use super::*;

    #[test]
    fn an_agent_goes_back_only_while_that_can_help() {
        let rejected = RoundOutcome { rounds_left: 2, ..RoundOutcome::default() };
        let accepted = RoundOutcome { is_accepted: true, ..rejected };
        for (round, decision) in [
            (rejected, Repair),
            (RoundOutcome { rounds_left: 0, ..rejected }, Stop(OutOfRounds)),
            (RoundOutcome { gave_up: true, ..rejected }, Stop(GaveUp)),
            (RoundOutcome { gave_up: true, user_asked_to_retry: true, ..rejected }, Repair),
            (RoundOutcome { is_unchanged: true, ..rejected }, Stop(NoProgress)),
            (RoundOutcome { is_unchanged: true, has_new_feedback: true, ..rejected }, Repair),
            (RoundOutcome { is_unchanged: true, user_asked_to_retry: true, ..rejected }, Repair),
            (
                RoundOutcome { user_asked_to_retry: true, rounds_left: 0, ..rejected },
                Stop(OutOfRounds),
            ),
            (accepted, Accept),
            (RoundOutcome { gave_up: true, ..accepted }, Stop(GaveUp)),
            (RoundOutcome { has_new_feedback: true, ..accepted }, ShowWarnings),
            (RoundOutcome { has_new_feedback: true, rounds_left: 0, ..accepted }, Accept),
        ] {
            assert_eq!(round.decide(), decision, "{round:?}");
        }
    }
}
