//! The ways in which an attempt at an instance can end.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How one instance of a benchmark ended.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum InstanceOutcome {
    /// The grader says that the submitted patch resolves the task.
    Resolved,
    Unresolved,
    /// The grader gave no result: its container failed, the patch did not apply, or time ran out.
    GraderError,
    /// Submitted, and not graded yet.
    Submitted,
    NoPatch,
    GateRejected,
    /// A limit ended `solve` before its verdict.
    LimitError,
    /// Any exit that the arm's command does not document as a result.
    SolverError,
    /// The verdict is missing, malformed or stale, or contradicts the exit status or the working
    /// tree.
    VerdictError,
    /// Git could not produce the patch, or the patch does not apply.
    PatchError,
    /// The image, the container or the provider failed. This is the only outcome that `--retry`
    /// runs again.
    InfrastructureError,
    /// The instance has not finished yet.
    #[default]
    Pending,
}

/// Writes the same name as in JSON.
impl fmt::Display for InstanceOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::to_value(self).unwrap_or_default().as_str().unwrap_or_default())
    }
}
