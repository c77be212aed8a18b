//! Keeps track of the commands that `bash` left running in the background.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use proofmark_exec::{Job, RunningJob, Sandbox};

use super::ToolError;

const MAX_RUNNING: usize = 16;

/// One agent's background commands, by id. Dropping this value stops the commands.
#[derive(Default)]
pub(crate) struct BackgroundCommands(Mutex<BTreeMap<u32, RunningJob>>);

impl BackgroundCommands {
    pub(super) fn start(&self, id: u32, job: &Job, sandbox: &Sandbox) -> Result<String, ToolError> {
        let mut commands = self.all();
        if commands.values().filter(|command| command.ended().is_none()).count() >= MAX_RUNNING {
            let problem = format!("Not run: {MAX_RUNNING} commands are running. Stop one first.");
            return Err(ToolError::Recoverable(problem));
        }
        commands.insert(id, sandbox.start_job(job)?);
        Ok(format!("[running in the background with id {id}]"))
    }

    pub(super) fn all(&self) -> MutexGuard<'_, BTreeMap<u32, RunningJob>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for BackgroundCommands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all().keys()).finish()
    }
}
