//! What test runners reported.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TestId;

/// What the test runners under one command reported.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// Versions, by program.
    pub runners: BTreeMap<String, String>,
    /// By label.
    pub tests: BTreeMap<String, TestResult>,
    /// Whether every runner reached its end.
    pub complete: bool,
    /// Whether a runner with failures was made to exit 0, so that a wrapper would go on.
    pub exit_withheld: bool,
    /// What else a runner with failing tests enforces and found wanting, such as a coverage
    /// threshold, and by how much.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shortfalls: BTreeMap<String, f64>,
}

impl Report {
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for test in self.tests.values() {
            match test.status {
                Status::Passed => counts.passed += 1,
                Status::Skipped => counts.skipped += 1,
                Status::Failed | Status::Unloaded => counts.failed += 1,
            }
        }
        counts
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TestResult {
    pub status: Status,
    #[serde(flatten)]
    pub id: TestId,
    /// Why it did not pass: one line, then the runner's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The sub-tests that failed, where the runner does not count them as tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_cases: Vec<String>,
}

/// Where a test is reported twice, the later variant wins.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Skipped,
    Passed,
    Failed,
    /// Stands for a whole file or package that did not import or compile.
    Unloaded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.skipped, "skipped")];
        others.iter().filter(|(n, _)| *n > 0).try_for_each(|(n, what)| write!(f, ", {n} {what}"))
    }
}
