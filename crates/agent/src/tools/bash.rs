//! `bash`: runs one command.

use std::time::Duration;

use proofmark_exec::{Exit, Job};
use serde::Deserialize;

use super::{ToolContext, ToolError};

const DEFAULT_SECONDS: u64 = 300;
pub(super) const MAX_SECONDS: u64 = 3600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bash {
    pub command: String,
    timeout: Option<u64>,
    background: Option<bool>,
}

impl Bash {
    pub fn run(self, context: &ToolContext) -> Result<String, ToolError> {
        let job = Job::shell(self.command);
        if self.background == Some(true) {
            return context.background.start(context.call_number, &job, context.sandbox);
        }
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS);
        let asked = Duration::from_secs(seconds);
        let allowed = context.budget.time_left().map_or(asked, |left| left.min(asked));
        let finished = context.sandbox.run(&job.timeout(allowed), context.cancel)?;

        let status = match finished.exit {
            Exit::TimedOut => format!("timed out after {:.0} s", allowed.as_secs_f64()),
            exit => exit.to_string(),
        };
        let report = report(finished.output, &status);
        if finished.exit.success() { Ok(report) } else { Err(ToolError::Recoverable(report)) }
    }
}

/// A command's output, followed by `[status]` on a line of its own.
pub(super) fn report(output: String, status: &str) -> String {
    let line_end = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    format!("{output}{line_end}[{status}]")
}
