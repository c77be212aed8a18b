//! Per-test results, as test runners report them.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TestId;

/// The results from all test runners that one command started.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestReport {
    /// The version of each runner, by program name.
    pub runners: BTreeMap<String, String>,
    /// Each test's result, by its label: the runner's full name for the test.
    pub tests: BTreeMap<String, TestResult>,
    /// Whether every runner ran to its end, without a crash or an interruption.
    pub complete: bool,
    /// Whether a runner with failing tests was made to exit 0, so that a wrapper such as `make`
    /// would continue.
    pub exit_withheld: bool,
    /// Other requirements that a runner with failing tests found unmet, such as a coverage
    /// threshold, each with the amount by which it was missed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shortfalls: BTreeMap<String, f64>,
}

impl TestReport {
    pub fn counts(&self) -> TestCounts {
        let mut counts = TestCounts::default();
        for test in self.tests.values() {
            match test.status {
                TestStatus::Passed => counts.passed += 1,
                TestStatus::Skipped => counts.skipped += 1,
                TestStatus::Failed | TestStatus::Unloaded => counts.failed += 1,
            }
        }
        counts
    }
}

/// The result of one test in one execution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub status: TestStatus,
    #[serde(flatten)]
    pub id: TestId,
    /// Why the test did not pass: a one-line reason, then the runner's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The failed sub-tests, for runners that do not report those as separate tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_cases: Vec<String>,
}

/// A test's result. If a test is reported twice, the status that is later in this list is kept.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Skipped,
    Passed,
    Failed,
    /// A whole file or package failed to import or compile.
    Unloaded,
}

/// How many tests passed, failed and were skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl fmt::Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.skipped, "skipped")];
        others.iter().filter(|(n, _)| *n > 0).try_for_each(|(n, what)| write!(f, ", {n} {what}"))
    }
}
