//! What a grader is given for one patch, and what it reports back.

use std::path::PathBuf;

use crate::instance::Instance;

/// A patch to be graded. "Prediction" is the graders' own term.
pub struct Prediction {
    pub id: String,
    pub instance: Instance,
    pub patch: String,
    /// The name under which the grader stores its report. It contains the patch's hash, because
    /// both graders reuse a report that they stored under the same name.
    pub name: String,
}

/// The official grader's report on one patch.
pub struct GraderReport {
    /// The path of the grader's copy of the patch that it applied.
    pub applied: PathBuf,
    pub resolved: Option<bool>,
    /// Whether the grader's own test results show a failure of a test that must pass.
    pub has_failure: bool,
}
