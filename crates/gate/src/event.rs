//! The progress events that the gate emits while it runs.

use proofmark_exec::Exit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AttemptKind, ExecutionPurpose, TestCounts, Trial};

/// A progress event: a command or a probe has started or finished.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    CheckStarted {
        trial: ExecutionPurpose,
        attempt: AttemptKind,
        command: String,
    },
    CheckFinished {
        trial: ExecutionPurpose,
        attempt: AttemptKind,
        command: String,
        exit: Exit,
        /// Absent if the command gave no per-test results.
        tests: Option<TestCounts>,
        duration_ms: u64,
        cached: bool,
        /// Whether the check was told to run only some of its tests.
        #[serde(default)]
        partial: bool,
    },
    /// A verifier's probe has run on one tree. Probes are numbered from 1.
    ProbeFinished {
        trial: Trial,
        probe: usize,
        exit: Exit,
    },
}
