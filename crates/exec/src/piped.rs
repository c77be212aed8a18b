//! A command that its caller talks to through standard input and output.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::ioctl_fionread;

use crate::output::HeadAndTail;
use crate::{Cancel, Error, Exit, Job, Result, RunningJob};

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A background job with pipes to its standard input and output.
pub struct PipedJob {
    pub stdin: PipeWriter,
    pub stdout: PipeReader,
    /// The job itself. Its collected output is only the standard error.
    pub running: RunningJob,
}

/// The result of a job that was given input, with its two output streams kept apart.
#[derive(Clone, Debug)]
pub struct PipedOutput {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl PipedJob {
    pub(crate) fn exchange(
        self,
        job: &Job,
        input: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<PipedOutput> {
        let Self { mut stdin, mut stdout, mut running } = self;
        // Nothing joins this thread, because a command may never read its input.
        thread::spawn(move || stdin.write_all(&input));
        let started = Instant::now();
        let mut output = HeadAndTail::new(job);
        let exit = loop {
            // Do not wait for the end of the pipe, which a background process may hold open.
            let has_ended = running.ended().is_some();
            let mut chunk =
                vec![0; ioctl_fionread(&stdout).map_err(std::io::Error::from)? as usize];
            stdout.read_exact(&mut chunk)?;
            output.push(&chunk);
            match running.ended() {
                _ if cancel.is_cancelled() => return Err(Error::Interrupted),
                Some(Ok(exit)) if has_ended => break *exit,
                Some(Err(error)) => return Err(Error::Request(error.to_string())),
                None if job.timeout.is_some_and(|it| started.elapsed() >= it) => {
                    break Exit::TimedOut;
                }
                _ => thread::sleep(POLL_INTERVAL),
            }
        };
        running.stop();
        output.end();
        Ok(PipedOutput { exit, stdout: output.take_text(), stderr: running.take_output() })
    }
}
