//! The events that a run reports. Their doc comments appear in `proofmark schema events`.

use proofmark_agent::permissions::RefusalCounts;
use proofmark_gate::RunId;
use proofmark_gate::review::{Assignment, Contract, VerifierRuling};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Delivery, NextStep, Role};

/// An event from the agent, the gate or the run itself. Its `type` field says which event it is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Event {
    /// An event of the agent in `proofmark run`, or of the worker in `solve` without `--team`.
    Agent(proofmark_agent::Event),
    Gate(proofmark_gate::Event),
    Run(RunEvent),
}

/// An event that marks the progress of a `solve` run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunEvent {
    /// A process has started the run, or resumed it.
    TakenUp {
        run: RunId,
    },
    /// A role was sent its instructions, or a follow-up message.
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
    /// A role's answer failed validation, so the role is asked again.
    AnswerRefused {
        role: Role,
        problems: Vec<String>,
    },
    /// A scout proposed these checks. They are used unchanged for the rest of the run.
    ChecksProposed {
        checks: Vec<String>,
    },
    /// The team's scouts have listed the task's requirements and divided the work among workers.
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
    /// The gate has judged the work of a round.
    RoundJudged {
        round: u32,
        accepted: bool,
        reason: String,
        blockers: Vec<String>,
        next: NextStep,
    },
    /// The round changed neither the files nor the blocking findings, so the previous verdict
    /// applies.
    RoundUnchanged {
        round: u32,
    },
    /// The workers were sent the warnings on an accepted patch, and their further work was not
    /// accepted. The run uses the earlier, accepted patch.
    FellBack,
    /// The agent edited this submodule or nested repository. A patch cannot include such edits.
    EditsLeftOut {
        folder: String,
    },
    /// The agents have finished. These are the counts of their tool calls that permissions refused.
    Refusals {
        refusals: RefusalCounts,
    },
    /// The destination changed after the run began, so the patch was merged into it and is judged
    /// again.
    Merged,
    /// The run ended with no verdict, and this file holds the work so far.
    WorkKept {
        patch: String,
    },
    /// Edits that belong to no patch were removed from the user's working tree, and saved in this
    /// file.
    EditsRescued {
        patch: String,
    },
    /// Where the accepted patch was delivered.
    Delivered(Delivery),
}
