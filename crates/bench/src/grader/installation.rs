//! Locates the official grader on this machine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::error::At;
use crate::{Error, Result, program};

/// Where the official grader is on this machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Grader {
    /// The Python that has its packages. `python3` by default.
    pub python: Option<PathBuf>,
    /// A clone of SWE-bench Pro's repository.
    pub checkout: Option<PathBuf>,
    /// For one patch's tests. Each suite has its own default.
    pub timeout: Option<Duration>,
}

impl Grader {
    /// Its path is made absolute but not followed, since a link is what makes a venv's Python.
    pub(super) fn python(&self) -> Result<Command> {
        let named = self.python.as_deref().unwrap_or(Path::new("python3"));
        let found = which::which(named).map_err(|_| {
            let problem = format!("there is no program {}", named.display());
            Error::usage(problem, "Name the grader's Python with --grader-python.")
        })?;
        let mut command = program::command(std::path::absolute(&found).at(found)?);
        // Its log goes into the bundle.
        for key in proofmark_model::key_variables() {
            command.env_remove(key);
        }
        command.env("PYTHONUTF8", "1");
        Ok(command)
    }
}
