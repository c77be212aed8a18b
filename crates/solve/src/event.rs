use proofmark_agent::permissions::Refusals;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Delivery, Next};

/// All that happens in a run, as one stream. Each has a `type`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Event {
    Agent(proofmark_agent::Event),
    Gate(proofmark_gate::Event),
    Run(Progress),
}

/// The turning points of a run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// The agent starts on the task, or on a repair. Rounds count from 1.
    RoundStarted { round: u32 },
    /// The gate has judged a round's work.
    RoundJudged { round: u32, accepted: bool, reason: String, blockers: Vec<String>, next: Next },
    /// The agent left the tree as the gate last saw it, so that verdict stands.
    RoundUnchanged { round: u32 },
    /// The work that followed an accepted tree's warnings came to nothing, so that tree stands.
    FellBack,
    /// The agent edited this submodule or nested repository, which no patch can hold.
    EditsLeftOut { folder: String },
    /// The agent's work is over, and the permissions refused this many of its calls.
    Refusals { refusals: Refusals },
    /// The patch's destination is no longer its base, so it was merged and is judged again.
    Merged,
    /// The run ended with no verdict, and this file holds the work so far.
    WorkKept { patch: String },
    /// Edits that nobody would have delivered were taken out of the user's tree, into this file.
    EditsRescued { patch: String },
    /// What became of an accepted patch.
    Delivered(Delivery),
}
