//! `bash`: runs one command.

use std::time::Duration;

use proofmark_exec::{Exit, Job};
use serde::Deserialize;

use super::{Context, Failure};

const DEFAULT_SECONDS: u64 = 300;
const MAX_SECONDS: u64 = 3600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bash {
    pub command: String,
    timeout: Option<u64>,
}

impl Bash {
    pub fn run(self, context: &Context) -> Result<String, Failure> {
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS);
        let asked = Duration::from_secs(seconds);
        let allowed = context.budget.time_left().map_or(asked, |left| left.min(asked));
        let job = Job::shell(self.command).timeout(allowed);
        let finished = context.sandbox.run(&job, context.cancel)?;

        let status = match finished.exit {
            Exit::TimedOut => format!("timed out after {:.0} s", allowed.as_secs_f64()),
            exit => exit.to_string(),
        };
        let mut report = finished.output;
        if !report.is_empty() && !report.ends_with('\n') {
            report.push('\n');
        }
        report.push_str(&format!("[{status}]"));
        if finished.exit.success() { Ok(report) } else { Err(Failure::Told(report)) }
    }
}
