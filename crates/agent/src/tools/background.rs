//! `background`: reads or stops a command that `bash` left running.

use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::bash::{MAX_SECONDS, report};
use super::{ToolContext, ToolError};

const POLL: Duration = Duration::from_millis(25);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BackgroundCall {
    pub id: u32,
    wait: Option<u64>,
    stop: Option<bool>,
}

impl BackgroundCall {
    pub fn run(self, context: &ToolContext) -> Result<String, ToolError> {
        let mut commands = context.background.all();
        let Some(command) = commands.get_mut(&self.id) else {
            let (id, ids) = (self.id, Vec::from_iter(commands.keys()));
            return Err(ToolError::Recoverable(format!(
                "No background command has id {id}. Ids: {ids:?}"
            )));
        };
        let wait = Duration::from_secs(self.wait.unwrap_or(0).min(MAX_SECONDS));
        let started = Instant::now();
        while command.ended().is_none() && started.elapsed() < wait && !context.must_stop() {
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
        if ok { Ok(report) } else { Err(ToolError::Recoverable(report)) }
    }
}
