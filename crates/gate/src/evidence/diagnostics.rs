//! What linters and type checkers reported.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The diagnostics of one static check on the candidate and the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StaticCheckResult {
    /// The index of the check among the plan's static checks.
    pub check: usize,
    /// Absent if the tool failed without naming a line.
    pub candidate: Option<Vec<Diagnostic>>,
    /// Absent if the tool failed without naming a line, or was not run because the candidate is
    /// clean.
    pub base: Option<Vec<Diagnostic>>,
    /// The tool's settings files that the patch changes. The base's versions were used.
    pub changed_settings: Vec<String>,
}

/// One message of a linter or type checker.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    /// The path from the repository's root.
    pub file: String,
    pub line: usize,
    /// False for a warning, which does not make the tool fail.
    pub is_error: bool,
    /// The message, with the rule's name if the tool gives one.
    pub message: String,
    /// The text of the line without its indentation, by which the line is followed when it moves.
    pub source: String,
}
