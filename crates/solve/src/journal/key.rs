//! The keys under which a journal stores the results of finished steps.

use proofmark_gate::FindingId;
use proofmark_repo::TreeId;
use serde::{Deserialize, Serialize};

/// Names one step of a run. A resumed run computes the same keys, and so skips the finished steps.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum StepKey {
    /// The checks were chosen.
    Plan,
    /// The checks that a scout proposed were tried on the base. `checks` is their digest.
    ProposedChecks { checks: String },
    /// The scouts' contract and assignments were reported.
    ScoutsReported,
    /// The start of a round was reported.
    RoundStarted { round: u32 },
    /// An agent answered its `number`th message in the role session that is named `session`.
    Turn { session: String, number: usize },
    /// The gate judged a change. Evidence from other `rules` may lack what today's rules need.
    GateRun { rules: u32, change: ChangeId },
    /// A verifier's probes ran. `scripts` is their digest.
    Probes { change: ChangeId, scripts: String },
    /// A verifier saw the results of a script in `compare`, and can now refer to it by `name`.
    ProbeShown { change: ChangeId, name: String },
    /// A verifier's ruling was reported. `batch` names the set of findings that it was given.
    RulingReported {
        #[serde(rename = "hearing")]
        batch: String,
        finding: FindingId,
        change: ChangeId,
    },
    /// The user's findings and waivers were read. A round reads them again if they change.
    UserInput { round: u32, reading: u32 },
    /// What follows the round was decided, for that reading of the user's input.
    Decision { round: u32, reading: u32 },
    /// A patch was accepted. From here on, only its delivery is left.
    Accepted,
    /// A verifier objected to the patch after a merge. The unmerged patch may have the same defects.
    MergeObjections,
}

/// A base and a candidate tree, each by the first 16 digits of its id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ChangeId(pub(super) String);

impl ChangeId {
    pub fn new(base: &TreeId, candidate: &TreeId) -> Self {
        Self(format!("{:.16}-{:.16}", base.as_str(), candidate.as_str()))
    }
}

impl std::fmt::Display for ChangeId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
