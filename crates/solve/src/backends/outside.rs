//! Backends that are separate programs. They run in the workspace's sandbox, like any command.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use proofmark_agent::Event;
use proofmark_exec::Exit;
use proofmark_model::Usage;
use proofmark_secrets::{redact_in_place, redact_json};
use serde_json::Value;

use super::login::LoginFormat;
use super::program::AgentProcess;
use super::{AgentHome, BackendSpec, PEERS, TurnRequest};
use crate::error::{StepError, StepResult};
use crate::stage::RunContext;
use crate::{Error, Result, Role};

/// A supported agent CLI, or a shell command, that can fill a role.
#[derive(Clone, Debug)]
pub struct ExternalAgent {
    pub(super) name: String,
    pub(super) kind: ExternalAgentKind,
    /// Environment variables that the agent gets although they hold keys.
    pub keys: Vec<String>,
    /// Folders outside the workspace that the agent may write to.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) enum ExternalAgentKind {
    Peer { peer: &'static AgentCli, program: PathBuf, model: Option<String> },
    Command(String),
}

/// Describes how to run one supported agent CLI, and where it keeps its login.
#[derive(Debug)]
pub(super) struct AgentCli {
    pub program: &'static str,
    /// The variable that sets the CLI's home folder, and that folder's default name in the user's
    /// home.
    pub home: (&'static str, &'static str),
    /// The name of the login file in the CLI's home folder. `settings` names the other files to
    /// copy.
    pub login: &'static str,
    pub settings: &'static [&'static str],
    pub login_format: LoginFormat,
    /// A settings file that is directly in the user's home, unless the home variable is set.
    pub profile: Option<&'static str>,
    /// The CLI's API key variables. If the first is set, the CLI needs no login.
    pub keys: &'static [&'static str],
    /// Returns the further key variables that the settings in a home folder name.
    pub configured_keys: fn(&Path) -> Vec<String>,
    /// Returns the command-line arguments for one turn. The message goes to stdin.
    pub arguments: fn(&LaunchOptions) -> Vec<String>,
    /// Parses one line of the CLI's JSON output. The second argument is the session's earlier
    /// usage.
    pub hear: fn(&Value, &Usage) -> Vec<CliOutput>,
}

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

impl ExternalAgent {
    /// Finds the program that `choice` names. Returns `None` for the built-in agent.
    pub fn find(choice: &BackendSpec) -> Result<Option<Self>> {
        let (name, kind) = match choice {
            BackendSpec::Builtin(_) => return Ok(None),
            BackendSpec::Command(command) => {
                ("command".into(), ExternalAgentKind::Command(command.clone()))
            }
            BackendSpec::Peer { program: name, model } => {
                let peer = PEERS.into_iter().find(|peer| peer.program == *name);
                let program = which::which(name).ok().and_then(|it| it.canonicalize().ok());
                let (peer, program) = peer.zip(program).ok_or_else(|| {
                    Error::usage(format!("`{name}` is not on PATH"), "Install it, and log in.")
                })?;
                let name = model.as_ref().map_or(name.to_string(), |it| format!("{name}:{it}"));
                (name, ExternalAgentKind::Peer { peer, program, model: model.clone() })
            }
        };
        Ok(Some(Self { name, kind, keys: Vec::new(), folders: Vec::new() }))
    }

    pub(crate) fn take(
        &self,
        stage: &RunContext,
        role: &Role,
        home: &AgentHome,
        turn: &TurnRequest,
    ) -> StepResult<String> {
        home.lend_login(stage, || self.play(stage, role, home, turn))
    }

    fn play(
        &self,
        stage: &RunContext,
        role: &Role,
        home: &AgentHome,
        turn: &TurnRequest,
    ) -> StepResult<String> {
        let mut env = home.variables.clone();
        env.push(("PROOFMARK_ROLE".into(), role.to_string().into()));
        let (player, env) = (self.name.as_str(), &env[..]);
        let command = match &self.kind {
            ExternalAgentKind::Command(command) => command,
            ExternalAgentKind::Peer { peer, program, model } => {
                let is_under_way = Cell::new(false);
                let visit = CliTurn { stage, turn, player, peer, program, env, is_under_way };
                return visit.run(role, model.as_deref());
            }
        };
        let mut answer = String::new();
        let program = AgentProcess { player, command, env, input: turn.transcript };
        let (exit, errors) = program.run(stage, turn.sandbox, &mut |line| {
            answer.push_str(line);
            Ok(())
        })?;
        if !exit.success() {
            return Err(Error::outside(player, last_words(exit, &errors)).into());
        }
        redact_in_place(&mut answer);
        (turn.events)(Event::Message { text: answer.clone() });
        Ok(answer)
    }
}

/// One turn of a supported agent CLI.
struct CliTurn<'a> {
    stage: &'a RunContext<'a>,
    turn: &'a TurnRequest<'a>,
    player: &'a str,
    peer: &'a AgentCli,
    program: &'a Path,
    env: &'a [(OsString, OsString)],
    is_under_way: Cell<bool>,
}

impl CliTurn<'_> {
    fn run(&self, role: &Role, model: Option<&str>) -> StepResult<String> {
        let (read_only, scratch) = (role.is_scout(), self.turn.sandbox.scratch());
        let fresh = LaunchOptions { model, session: None, read_only, scratch };
        if let Some((session, used)) = &self.turn.session {
            let resumed = LaunchOptions { session: Some(&session.id), ..fresh };
            match self.launch(&resumed, self.turn.message, *used) {
                // The CLI may have been killed before it saved the session, so start a new one.
                Err(StepError::Failed(Error::Outside { .. })) if !self.is_under_way.get() => {}
                ended => return ended,
            }
        }
        self.launch(&fresh, self.turn.transcript, Usage::default())
    }

    fn launch(&self, launch: &LaunchOptions, input: &str, used: Usage) -> StepResult<String> {
        let Self { player, env, .. } = *self;
        let failure = |problem| StepError::from(Error::outside(player, problem));
        let mut words = vec![self.program.display().to_string()];
        words.extend((self.peer.arguments)(launch));
        let command = shlex::try_join(words.iter().map(String::as_str))
            .map_err(|problem| failure(problem.to_string()))?;
        let mut session = launch.session.map(String::from);
        let (mut answer, mut is_finished, mut problem) = (String::new(), false, None);
        let mut tools = HashMap::new();
        let program = AgentProcess { player, command: &format!("exec {command}"), env, input };
        let (exit, errors) = program.run(self.stage, self.turn.sandbox, &mut |line| {
            let line = serde_json::from_str(&redact_json(line)).unwrap_or_default();
            for heard in (self.peer.hear)(&line, &used) {
                match heard {
                    CliOutput::Session(id) if session.as_ref() == Some(&id) => {}
                    CliOutput::Session(id) => (self.turn.on_session)(session.insert(id).clone())?,
                    CliOutput::Event(mut event) => {
                        self.is_under_way.set(true);
                        name_the_tool(&mut event, &mut tools);
                        (self.turn.events)(event);
                    }
                    CliOutput::Used(usage) => {
                        (self.turn.events)(self.stage.solver.budget.charge(usage))
                    }
                    CliOutput::Answer(text) => answer = text,
                    CliOutput::Finished => is_finished = true,
                    CliOutput::Failed(why) => problem = Some(why),
                }
            }
            Ok(())
        })?;
        match problem {
            None if is_finished && exit.success() => Ok(answer),
            problem => Err(failure(problem.unwrap_or_else(|| last_words(exit, &errors)))),
        }
    }
}

/// Fills in the tool's name on a result, since a CLI may give only the id of the call.
fn name_the_tool(event: &mut Event, tools: &mut HashMap<String, String>) {
    match event {
        Event::ToolCall { id, name, .. } => _ = tools.insert(id.clone(), name.clone()),
        Event::ToolResult { id, name, .. } => *name = tools.remove(id).unwrap_or(name.clone()),
        _ => {}
    }
}

fn last_words(exit: Exit, errors: &str) -> String {
    match errors.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) => format!("{} ({exit})", line.trim()),
        None => format!("it gave no answer ({exit})"),
    }
}

/// Returns a JSON string's text, or an empty string for any other value.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
