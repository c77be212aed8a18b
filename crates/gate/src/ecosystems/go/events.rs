//! Parses the events of `go test -json` into results by package.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::TestStatus;
use crate::text::pattern;

static LAST_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"--- (?<status>PASS|FAIL|SKIP): (?<name>\S+) \("));

/// One line of the output of `go test -json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GoTestEvent {
    action: String,
    /// Absent from build events.
    package: Option<String>,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

/// The results of one `go test` command.
#[derive(Default)]
pub struct GoResults {
    /// Each package's results, by import path.
    pub packages: BTreeMap<String, PackageResults>,
    pub build_output: Vec<String>,
}

/// The results of one package in one `go test` command.
#[derive(Default)]
pub struct PackageResults {
    /// The lines that were printed outside any test.
    pub output: Vec<String>,
    tests: BTreeMap<String, GoTest>,
    succeeded: bool,
    /// Whether the test program printed its final `PASS` or `FAIL` line.
    ended: bool,
}

/// What the events so far say about one test.
#[derive(Default)]
struct GoTest {
    status: Option<TestStatus>,
    is_running: bool,
    output: String,
}

/// Converts a JSON event to the text that `go test -v` would have printed.
pub fn as_text(line: &str) -> String {
    serde_json::from_str::<GoTestEvent>(line)
        .map_or_else(|_| format!("{line}\n"), |event| event.output)
}

pub fn parse(lines: &[String]) -> GoResults {
    let mut results = GoResults::default();
    for line in lines {
        match serde_json::from_str::<GoTestEvent>(line) {
            Ok(GoTestEvent { package: Some(package), action, test, output }) => {
                results.packages.entry(package).or_default().apply_event(&action, test, &output);
            }
            Ok(event) => results.build_output.extend(event.output.lines().map(String::from)),
            // Before Go 1.24, the compiler's errors are plain text.
            Err(_) => results.build_output.push(line.clone()),
        }
    }
    results
}

impl PackageResults {
    /// Applies one event. A test's status comes from its `--- PASS` or `--- FAIL` line, not from
    /// the `pass` and `fail` events. Before Go 1.20, a test that exits gets its package's event,
    /// and one whose output lacks a final newline gets none.
    fn apply_event(&mut self, action: &str, test: Option<String>, output: &str) {
        if let Some(found) = LAST_LINE.captures(output)
            && let Some(test) = self.tests.get_mut(&found["name"])
        {
            test.is_running = false;
            test.status = test.status.max(Some(match &found["status"] {
                "PASS" => TestStatus::Passed,
                "SKIP" => TestStatus::Skipped,
                _ => TestStatus::Failed,
            }));
            return;
        }
        let Some(name) = test.filter(|name| !name.starts_with("Benchmark")) else {
            self.succeeded |= matches!(action, "pass" | "skip");
            self.ended |= matches!(output, "PASS\n" | "FAIL\n");
            return self.output.extend(output.lines().map(String::from));
        };
        let test = self.tests.entry(name).or_default();
        match action {
            "output" if !output.starts_with("=== ") => test.output += output,
            "run" | "cont" => test.is_running = true,
            "pause" => test.is_running = false,
            _ => {}
        }
    }

    /// Whether the package failed before its first test.
    pub fn is_unloaded(&self) -> bool {
        !self.succeeded && self.tests.is_empty()
    }

    pub fn crashed(&self) -> bool {
        !self.tests.is_empty() && (!self.ended || self.tests.values().any(|test| test.is_running))
    }

    pub fn explain(&self) -> String {
        let lines = self.output.iter().filter(|line| !line.starts_with("# ") && *line != "PASS");
        lines.cloned().collect::<Vec<_>>().join("\n")
    }

    /// The name, status and message of each test that passes `is_own`. A parallel test that was
    /// still paused is left out.
    pub fn into_tests(
        mut self,
        is_own: impl Fn(&str) -> bool,
    ) -> Vec<(String, TestStatus, String)> {
        self.tests.retain(|name, _| is_own(name));
        let outside = self.explain();
        let conclude = |(name, test): (String, GoTest)| match (test.is_running, test.status) {
            (true, _) => {
                let message =
                    format!("the runner ended during this test\n{}{outside}", test.output);
                Some((name, TestStatus::Failed, message))
            }
            (false, Some(TestStatus::Failed)) if test.output.is_empty() => {
                Some((name, TestStatus::Failed, "it failed with no message of its own".into()))
            }
            (false, status) => Some((name, status?, test.output.trim().to_owned())),
        };
        let mut tests: Vec<_> = self.tests.into_iter().filter_map(conclude).collect();
        if !self.succeeded && tests.iter().all(|(_, status, _)| *status != TestStatus::Failed) {
            tests.push(("TestMain".into(), TestStatus::Failed, outside));
        }
        tests
    }
}
