//! `background`: reads or stops a command that `bash` left running.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use proofmark_exec::{Job, Running, Sandbox};
use serde::Deserialize;

use super::bash::{MAX_SECONDS, report};
use super::{Context, Failure};

const MAX_RUNNING: usize = 16;
const POLL: Duration = Duration::from_millis(25);

/// One agent's background commands, by id. Dropping this ends them.
#[derive(Default)]
pub(crate) struct Commands(Mutex<BTreeMap<u32, Running>>);

impl Commands {
    pub(super) fn start(&self, id: u32, job: &Job, sandbox: &Sandbox) -> Result<String, Failure> {
        let mut commands = self.all();
        if commands.values().filter(|command| command.ended().is_none()).count() >= MAX_RUNNING {
            let problem = format!("Not run: {MAX_RUNNING} commands are running. Stop one first.");
            return Err(Failure::Told(problem));
        }
        commands.insert(id, sandbox.start_job(job)?);
        Ok(format!("[running in the background with id {id}]"))
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<u32, Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Commands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all().keys()).finish()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Background {
    pub id: u32,
    wait: Option<u64>,
    stop: Option<bool>,
}

impl Background {
    pub fn run(self, context: &Context) -> Result<String, Failure> {
        let mut commands = context.background.all();
        let Some(command) = commands.get_mut(&self.id) else {
            let (id, ids) = (self.id, Vec::from_iter(commands.keys()));
            return Err(Failure::Told(format!("No background command has id {id}. Ids: {ids:?}")));
        };
        let patience = Duration::from_secs(self.wait.unwrap_or(0).min(MAX_SECONDS));
        let started = Instant::now();
        while command.ended().is_none() && started.elapsed() < patience && !context.must_stop() {
            thread::sleep(POLL);
        }
        let (ok, status) = match command.ended() {
            None if self.stop == Some(true) => {
                command.stop();
                (true, "stopped".into())
            }
            None => return Ok(report(command.take_output(), "still running")),
            Some(Ok(exit)) => (exit.success(), exit.to_string()),
            Some(Err(error)) => (false, format!("ended: {error}")),
        };
        let report = report(command.take_output(), &status);
        commands.remove(&self.id);
        if ok { Ok(report) } else { Err(Failure::Told(report)) }
    }
}
