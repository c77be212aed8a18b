//! The format in which our hooks report results: one JSON Lines file for each run of a test runner.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{TestId, TestReport, TestResult, TestStatus};

/// One line of a hook's results. A test that has a `Begin` but no `Result` counts as failed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum HookRecord {
    Start {
        versions: BTreeMap<String, String>,
    },
    Begin {
        label: String,
        #[serde(flatten)]
        id: TestId,
    },
    Result {
        label: String,
        #[serde(flatten)]
        result: TestResult,
    },
    End {
        complete: bool,
        exit_withheld: bool,
        /// Whether the runner would have failed even if every test had passed.
        #[serde(default)]
        fails_otherwise: bool,
    },
}

pub fn parse(content: &[u8]) -> Result<TestReport, String> {
    let mut report = TestReport::default();
    let mut running = BTreeMap::new();
    // A runner that was killed may leave a partial last line, which is ignored.
    let whole_lines = content.lines_with_terminator().filter(|line| line.ends_with(b"\n"));
    for (index, line) in whole_lines.enumerate() {
        match serde_json::from_slice(line)
            .map_err(|_| format!("line {} is malformed", index + 1))?
        {
            HookRecord::Start { versions } => report.runners = versions,
            HookRecord::Begin { label, id } => drop(running.insert(label, id)),
            HookRecord::Result { label, result } => {
                running.remove(&label);
                report.add(label, result);
            }
            HookRecord::End { complete, exit_withheld, fails_otherwise } => {
                (report.complete, report.exit_withheld) = (complete, exit_withheld);
                report
                    .shortfalls
                    .extend(fails_otherwise.then(|| ("a rule of its own".into(), 0.0)));
            }
        }
    }
    for (label, id) in running {
        report.add(
            label,
            TestResult::new(TestStatus::Failed, id, "the runner ended during this test"),
        );
    }
    Ok(report)
}
