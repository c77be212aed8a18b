//! The events that a run reports. Their doc comments appear in `proofmark schema events`.

use proofmark_agent::permissions::RefusalCounts;
use proofmark_gate::RunId;
use proofmark_gate::review::{Assignment, Contract, VerifierRuling};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Delivery, NextStep, Role};

/// All that happens in a run, as one stream. Each has a `type`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Event {
    /// Of the one agent in `run`, or the worker of a solo run.
    Agent(proofmark_agent::Event),
    Gate(proofmark_gate::Event),
    Run(RunEvent),
}

/// The turning points of a run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunEvent {
    /// A process takes up the run: for the first time, or to resume it.
    TakenUp {
        run: RunId,
    },
    /// A role is sent its brief, or a further message.
    RoleStarted {
        role: Role,
        #[serde(rename = "player")]
        backend: String,
    },
    /// An event of the agent in this role.
    Role {
        role: Role,
        event: proofmark_agent::Event,
    },
    RoleFinished {
        role: Role,
    },
    /// The machine found fault with a role's answer, and asks again.
    AnswerRefused {
        role: Role,
        problems: Vec<String>,
    },
    /// A scout's checks, which are now frozen.
    ChecksProposed {
        checks: Vec<String>,
    },
    /// What a team's scouts made of the task.
    Scouted {
        contract: Contract,
        assignments: Vec<Assignment>,
    },
    /// The workers start on the task, or on a repair. Rounds count from 1.
    RoundStarted {
        round: u32,
    },
    /// A fresh verifier has ruled on a finding.
    Ruled {
        ruling: VerifierRuling,
    },
    /// A round's work is judged.
    RoundJudged {
        round: u32,
        accepted: bool,
        reason: String,
        blockers: Vec<String>,
        next: NextStep,
    },
    /// The round changed neither the tree nor what blocks it, so the last verdict stands.
    RoundUnchanged {
        round: u32,
    },
    /// The work that followed an accepted tree's warnings came to nothing, so that tree stands.
    FellBack,
    /// The agent edited this submodule or nested repository, which no patch can hold.
    EditsLeftOut {
        folder: String,
    },
    /// The agents' work is over, and the permissions refused this many of their calls.
    Refusals {
        refusals: RefusalCounts,
    },
    /// The patch's destination is no longer its base, so it was merged and is judged again.
    Merged,
    /// The run ended with no verdict, and this file holds the work so far.
    WorkKept {
        patch: String,
    },
    /// Edits that nobody would have delivered were taken out of the user's tree, into this file.
    EditsRescued {
        patch: String,
    },
    /// What became of an accepted patch.
    Delivered(Delivery),
}
