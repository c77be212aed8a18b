//! `bash`: runs one command.

use std::time::Duration;

use proofmark_exec::{Cancel, Exit, Job, Sandbox};
use serde::Deserialize;

use super::full_output::{FullOutput, WHOLE_BYTES};
use super::live_output::{LiveOutput, OnTail};
use super::{ToolContext, ToolError};

const DEFAULT_SECONDS: u64 = 300;
pub(super) const MAX_SECONDS: u64 = 3600;
/// How much of a background command's output is kept between two readings of it.
const BACKGROUND_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bash {
    pub command: String,
    timeout: Option<u64>,
    background: Option<bool>,
}

impl Bash {
    pub fn run(self, context: &ToolContext, on_tail: OnTail) -> Result<String, ToolError> {
        if self.background == Some(true) {
            let job = Job::shell(self.command).plain().keep(BACKGROUND_BYTES);
            return context.background.start(context.call_number, &job, context.sandbox);
        }
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS);
        let asked = Duration::from_secs(seconds);
        let allowed = context.budget.time_left().map_or(asked, |left| left.min(asked));
        run_command(&self.command, Some(allowed), context.sandbox, context.cancel, on_tail)
    }
}

/// Runs a command to its end. One that is interrupted still returns the output that there was.
pub(crate) fn run_command(
    command: &str,
    timeout: Option<Duration>,
    sandbox: &Sandbox,
    cancel: &Cancel,
    on_tail: OnTail,
) -> Result<String, ToolError> {
    let job = timeout.into_iter().fold(Job::shell(command).plain().keep(WHOLE_BYTES), Job::timeout);
    let (mut full, mut live) = (FullOutput::new(sandbox.scratch()), LiveOutput::new(on_tail));
    let finished = sandbox.run_watched(&job, cancel, &mut |bytes| {
        full.push(bytes);
        live.push(bytes);
    })?;
    let status = match finished.exit {
        Exit::TimedOut => {
            format!("timed out after {:.0} s", timeout.unwrap_or_default().as_secs_f64())
        }
        exit if cancel.is_cancelled() && !exit.success() => "interrupted".into(),
        exit => exit.to_string(),
    };
    let report = report(full.point_to_file(finished.output), &status);
    if finished.exit.success() { Ok(report) } else { Err(ToolError::Recoverable(report)) }
}

/// A command's output, followed by `[status]` on a line of its own.
pub(super) fn report(output: String, status: &str) -> String {
    let line_end = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    format!("{output}{line_end}[{status}]")
}
