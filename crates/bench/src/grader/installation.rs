//! Locates the official grader on this machine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::error::PathContext;
use crate::{Error, Result, program};

/// Where the official grader is on this machine.
#[derive(Clone, Debug, Default)]
pub struct Grader {
    /// The Python interpreter that has the grader's packages. The default is `python3`.
    pub python: Option<PathBuf>,
    /// A clone of SWE-bench Pro's repository.
    pub checkout: Option<PathBuf>,
    /// The time limit for the tests of one patch. Each suite has its own default.
    pub timeout: Option<Duration>,
}

impl Grader {
    /// A command that runs the grader's Python. Symbolic links in its path are not resolved,
    /// because a virtual environment's `python` is a link and would lose its packages.
    pub(super) fn python(&self) -> Result<Command> {
        let named = self.python.as_deref().unwrap_or(Path::new("python3"));
        let found = which::which(named).map_err(|_| {
            let problem = format!("there is no program {}", named.display());
            Error::usage(problem, "Name the grader's Python with --grader-python.")
        })?;
        let mut command = program::command(std::path::absolute(&found).at(found)?);
        // The grader gets no API keys, because its log is published in the bundle.
        for key in proofmark_model::key_variables() {
            command.env_remove(key);
        }
        command.env("PYTHONUTF8", "1");
        Ok(command)
    }
}
