//! The ways in which an attempt at an instance can end.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "InstanceOutcome")]
#[non_exhaustive]
pub enum Outcome {
    /// The grader says that the submitted patch resolves the task.
    Resolved,
    Unresolved,
    /// The grader gave no ruling: its container failed, the patch did not apply, or time ran out.
    GraderError,
    /// Submitted, and not graded yet.
    Submitted,
    NoPatch,
    GateRejected,
    /// A limit ended `solve` before its verdict.
    LimitError,
    /// Any exit that the arm's command does not document as a result.
    SolverError,
    /// The verdict is missing, malformed or stale, or goes against the exit status or the tree.
    VerdictError,
    /// Git could not give the patch, or it does not apply.
    PatchError,
    /// The image, the container or the provider failed. Only this can be retried.
    InfrastructureError,
    /// Not run to an end yet.
    #[default]
    Pending,
}

/// Writes the same name as in JSON.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::to_value(self).unwrap_or_default().as_str().unwrap_or_default())
    }
}
