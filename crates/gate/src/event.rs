use proofmark_exec::Exit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Attempt, Counts, Scenario, Trial};

/// What the gate is doing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    CheckStarted {
        trial: Scenario,
        attempt: Attempt,
        command: String,
    },
    CheckFinished {
        trial: Scenario,
        attempt: Attempt,
        command: String,
        exit: Exit,
        /// Absent where there are no per-test results.
        tests: Option<Counts>,
        duration_ms: u64,
        cached: bool,
    },
    /// A verifier's probe has run on one tree. Probes count from 1.
    ProbeFinished {
        trial: Trial,
        probe: usize,
        exit: Exit,
    },
}
