//! What the supported agent CLIs have in common: their description, and how one turn is run.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use proofmark_agent::Event;
use proofmark_model::Usage;
use proofmark_secrets::redact_json;
use serde_json::Value;

use super::TurnRequest;
use super::login::LoginFormat;
use super::process::{AgentProcess, exit_message};
use crate::error::{StepError, StepResult};
use crate::run_context::RunContext;
use crate::{Error, Role};

/// Describes how to run one supported agent CLI, and where it keeps its login.
#[derive(Debug)]
pub(super) struct AgentCli {
    pub program: &'static str,
    /// The variable that sets the CLI's home folder, and that folder's default name in the user's
    /// home.
    pub home: (&'static str, &'static str),
    /// The name of the login file in the CLI's home folder. `settings` names the other files to
    /// copy, starting with the one that holds the settings proper.
    pub login: &'static str,
    pub settings: &'static [&'static str],
    pub login_format: LoginFormat,
    /// A settings file that is directly in the user's home, unless the home variable is set.
    pub profile: Option<&'static str>,
    /// The CLI's API key variables. If the first is set, the CLI needs no login.
    pub keys: &'static [&'static str],
    /// Returns the further key variables that the settings in a home folder name.
    pub configured_keys: fn(&Path) -> Vec<String>,
    /// Fails if the login in a home folder is one that cannot be shared.
    pub check_login: fn(&Path) -> crate::Result<()>,
    /// Returns the command-line arguments for one turn. The message goes to stdin.
    pub arguments: fn(&LaunchOptions) -> Vec<String>,
    /// Parses one line of the CLI's JSON output. The second argument is the session's earlier
    /// usage.
    pub parse_line: fn(&Value, &Usage) -> Vec<CliOutput>,
}

/// What varies between launches of an agent CLI. `session` is the id of a session to resume.
pub(super) struct LaunchOptions<'a> {
    pub model: Option<&'a str>,
    pub session: Option<&'a str>,
    pub read_only: bool,
    pub scratch: &'a Path,
}

/// One thing that a line of a CLI's output reports.
pub(super) enum CliOutput {
    Session(String),
    Event(Event),
    Used(Usage),
    /// The agent's latest message. It counts as the answer once `Finished` follows.
    Answer(String),
    Finished,
    Failed(String),
}

/// One turn of a supported agent CLI.
pub(super) struct CliTurn<'a> {
    pub context: &'a RunContext<'a>,
    pub turn: &'a TurnRequest<'a>,
    pub backend: &'a str,
    pub cli: &'a AgentCli,
    pub program: &'a Path,
    pub env: &'a [(OsString, OsString)],
    pub is_under_way: Cell<bool>,
}

impl CliTurn<'_> {
    pub fn run(&self, role: &Role, model: Option<&str>) -> StepResult<String> {
        let (read_only, scratch) = (role.is_scout(), self.turn.sandbox.scratch());
        let fresh = LaunchOptions { model, session: None, read_only, scratch };
        if let Some((session, used)) = &self.turn.conversation {
            let resumed = LaunchOptions { session: Some(&session.id), ..fresh };
            match self.launch(&resumed, self.turn.message, *used) {
                // The CLI may have been killed before it saved the session, so start a new one.
                Err(StepError::Failed(Error::External { .. })) if !self.is_under_way.get() => {}
                ended => return ended,
            }
        }
        self.launch(&fresh, self.turn.transcript, Usage::default())
    }

    fn launch(&self, launch: &LaunchOptions, input: &str, used: Usage) -> StepResult<String> {
        let Self { backend, env, .. } = *self;
        let failure = |problem| StepError::from(Error::external(backend, problem));
        let mut words = vec![self.program.display().to_string()];
        words.extend((self.cli.arguments)(launch));
        let command = shlex::try_join(words.iter().map(String::as_str))
            .map_err(|problem| failure(problem.to_string()))?;
        let mut session = launch.session.map(String::from);
        let (mut answer, mut is_finished, mut problem) = (String::new(), false, None);
        let mut tools = HashMap::new();
        let program = AgentProcess { backend, command: &format!("exec {command}"), env, input };
        let (exit, errors) = program.run(self.context, self.turn.sandbox, &mut |line| {
            let line = serde_json::from_str(&redact_json(line)).unwrap_or_default();
            for output in (self.cli.parse_line)(&line, &used) {
                match output {
                    CliOutput::Session(id) if session.as_ref() == Some(&id) => {}
                    CliOutput::Session(id) => {
                        (self.turn.on_new_conversation)(session.insert(id).clone())?
                    }
                    CliOutput::Event(mut event) => {
                        self.is_under_way.set(true);
                        fill_in_tool_name(&mut event, &mut tools);
                        (self.turn.events)(event);
                    }
                    CliOutput::Used(usage) => {
                        (self.turn.events)(self.context.solver.budget.charge(usage))
                    }
                    CliOutput::Answer(text) => answer = text,
                    CliOutput::Finished => is_finished = true,
                    CliOutput::Failed(why) => problem = Some(why),
                }
            }
            Ok(())
        })?;
        match problem {
            None if is_finished && !self.is_under_way.get() => Err(failure(
                format!("it ended its turn without calling its model. {answer}").trim().into(),
            )),
            None if is_finished && exit.success() => Ok(answer),
            problem => Err(failure(problem.unwrap_or_else(|| exit_message(exit, &errors)))),
        }
    }
}

/// Fills in the tool's name on a result, since a CLI may give only the id of the call.
fn fill_in_tool_name(event: &mut Event, tools: &mut HashMap<String, String>) {
    match event {
        Event::ToolCall { id, name, .. } => _ = tools.insert(id.clone(), name.clone()),
        Event::ToolResult { id, name, .. } => *name = tools.remove(id).unwrap_or(name.clone()),
        _ => {}
    }
}

/// Returns a JSON string's text, or an empty string for any other value.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
