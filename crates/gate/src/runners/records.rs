//! The lines that our hooks write: one file for each run of a runner.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{Report, Status, TestResult};

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Record {
    Start {
        versions: BTreeMap<String, String>,
    },
    Begin {
        id: String,
        file: Option<String>,
    },
    Result {
        id: String,
        #[serde(flatten)]
        result: TestResult,
    },
    End {
        complete: bool,
        exit_withheld: bool,
    },
}

pub fn parse(content: &[u8]) -> Result<Report, String> {
    let mut report = Report::default();
    let mut running = BTreeMap::new();
    // A runner that was killed may leave half a line.
    let whole_lines = content.lines_with_terminator().filter(|line| line.ends_with(b"\n"));
    for (index, line) in whole_lines.enumerate() {
        match serde_json::from_slice(line)
            .map_err(|_| format!("line {} is malformed", index + 1))?
        {
            Record::Start { versions } => report.runners = versions,
            Record::Begin { id, file } => drop(running.insert(id, file)),
            Record::Result { id, result } => {
                running.remove(&id);
                report.add(id, result);
            }
            Record::End { complete, exit_withheld } => {
                (report.complete, report.exit_withheld) = (complete, exit_withheld);
            }
        }
    }
    for (id, file) in running {
        let message = "the runner ended during this test".into();
        report.add(id, TestResult { status: Status::Failed, file, message, failed_cases: vec![] });
    }
    Ok(report)
}
