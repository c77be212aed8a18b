//! Runs an external agent's process, and streams its output line by line.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::thread;
use std::time::Duration;

use proofmark_exec::{Exit, Job, Sandbox};
use proofmark_secrets::redact;
use tempfile::NamedTempFile;

use crate::error::StepResult;
use crate::run_context::{RunContext, joined};
use crate::{Error, Result};

const MAX_OUTPUT_MIB: u64 = 256;
const ERROR_BYTES: usize = 4_000;

/// A shell command that runs an external agent for one turn.
pub(super) struct AgentProcess<'a> {
    pub backend: &'a str,
    pub command: &'a str,
    pub env: &'a [(OsString, OsString)],
    /// The message, which the process gets on stdin and as the file `$PROOFMARK_BRIEF`.
    pub input: &'a str,
}

impl AgentProcess<'_> {
    /// Runs the process, and calls `on_line` for each line of stdout. Returns its exit status and
    /// stderr.
    pub fn run(
        &self,
        context: &RunContext,
        sandbox: &Sandbox,
        on_line: &mut dyn FnMut(&str) -> Result<()>,
    ) -> StepResult<(Exit, String)> {
        // Stdin and stdout go through files, because a sandbox job has no stdin and merges its
        // output.
        let files = || -> io::Result<_> {
            let mut brief = NamedTempFile::with_prefix_in(".brief-", sandbox.scratch())?;
            brief.write_all(redact(self.input).as_bytes())?;
            Ok((brief, NamedTempFile::with_prefix_in(".output-", sandbox.scratch())?))
        };
        let (brief, output) = files().map_err(Error::at(sandbox.scratch()))?;
        let redirect = r#"exec <"$PROOFMARK_BRIEF" >"$PROOFMARK_OUTPUT"; unset PROOFMARK_OUTPUT"#;
        let job = Job::shell(format!("{redirect}\n{}", self.command)).keep(ERROR_BYTES);
        let job = job.env("PROOFMARK_BRIEF", brief.path()).env("PROOFMARK_OUTPUT", output.path());
        let job = self.env.iter().fold(job, |job, (name, value)| job.env(name, value));

        let mut lines = BufReader::new(output.as_file()).take(MAX_OUTPUT_MIB << 20);
        let mut line = Vec::new();
        context.solver.within_time_limit(|cancel| {
            let stop = cancel.until(None);
            thread::scope(|scope| {
                let process = scope.spawn(|| sandbox.run(&job, &stop));
                let mut follow = || loop {
                    let is_over = process.is_finished();
                    let read =
                        lines.read_until(b'\n', &mut line).map_err(Error::at(output.path()))?;
                    if lines.limit() == 0 {
                        let problem = format!("its output passed {MAX_OUTPUT_MIB} MiB");
                        return Err(Error::external(self.backend, problem));
                    } else if line.ends_with(b"\n") || is_over && !line.is_empty() {
                        on_line(&String::from_utf8_lossy(&std::mem::take(&mut line)))?;
                    } else if is_over {
                        return Ok(());
                    } else if read == 0 {
                        thread::sleep(Duration::from_millis(10));
                    }
                };
                let followed = follow();
                stop.cancel();
                let finished = joined(process);
                followed?;
                Ok::<_, Error>(finished.map(|it| (it.exit, it.output))?)
            })
        })
    }
}

/// Explains a process's failure by its exit status and the last line of its stderr.
pub(super) fn exit_message(exit: Exit, errors: &str) -> String {
    match errors.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) => format!("{} ({exit})", line.trim()),
        None => format!("it gave no answer ({exit})"),
    }
}
