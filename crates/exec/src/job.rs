//! A shell command to run, and its result.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A shell command to run in a sandbox, with no input and no terminal.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) command: String,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) keep: usize,
    pub(crate) is_plain: bool,
}

impl Job {
    /// A job that runs `command` under bash, or under sh if bash is not installed.
    pub fn shell(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            env: Vec::new(),
            timeout: None,
            keep: 30_000,
            is_plain: false,
        }
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Lets the command use only the processor time that other commands leave idle.
    pub fn low_priority(mut self) -> Self {
        self.command.insert_str(0, "renice -n 19 $$ >/dev/null 2>&1; ");
        self
    }

    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Removes colours and other escape codes from the output.
    pub fn plain(mut self) -> Self {
        self.is_plain = true;
        self
    }

    /// How many bytes of output to keep, half from its start and half from its end.
    pub fn keep(mut self, bytes: usize) -> Self {
        self.keep = bytes;
        self
    }
}

/// The result of a job that has ended.
#[derive(Clone, Debug)]
pub struct JobOutput {
    pub exit: Exit,
    /// Standard output and error, interleaved and with secrets redacted. A marker shows where the
    /// middle of a long output is left out.
    pub output: String,
    pub duration: Duration,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}
