//! Backends that are separate programs. They run in the workspace's sandbox, like any command.

use std::cell::Cell;
use std::path::PathBuf;

use proofmark_agent::Event;
use proofmark_secrets::redact_in_place;

use super::cli::{AgentCli, CliTurn};
use super::process::{AgentProcess, exit_message};
use super::{AGENT_CLIS, AgentHome, BackendSpec, TurnRequest};
use crate::error::StepResult;
use crate::run_context::RunContext;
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
    Cli { cli: &'static AgentCli, program: PathBuf, model: Option<String> },
    Command(String),
}

impl ExternalAgent {
    /// Finds the program that `spec` names. Returns `None` for the built-in agent.
    pub fn find(spec: &BackendSpec) -> Result<Option<Self>> {
        let (name, kind) = match spec {
            BackendSpec::Builtin(_) => return Ok(None),
            BackendSpec::Command(command) => {
                ("command".into(), ExternalAgentKind::Command(command.clone()))
            }
            BackendSpec::Cli { program: name, model } => {
                let cli = AGENT_CLIS.into_iter().find(|cli| cli.program == *name);
                // A link is not resolved, since a version manager's shim acts by the name that it is
                // called with.
                let program = which::which(name).ok().and_then(|it| std::path::absolute(it).ok());
                let (cli, program) = cli.zip(program).ok_or_else(|| {
                    Error::usage(format!("`{name}` is not on PATH"), "Install it, and log in.")
                })?;
                cli.own_home().iter().try_for_each(|home| (cli.check_login)(home))?;
                let name = model.as_ref().map_or(name.to_string(), |it| format!("{name}:{it}"));
                (name, ExternalAgentKind::Cli { cli, program, model: model.clone() })
            }
        };
        Ok(Some(Self { name, kind, keys: Vec::new(), folders: Vec::new() }))
    }

    pub(crate) fn run_turn(
        &self,
        context: &RunContext,
        role: &Role,
        home: &AgentHome,
        turn: &TurnRequest,
    ) -> StepResult<String> {
        home.with_shared_login(context, || self.run_process(context, role, home, turn))
    }

    fn run_process(
        &self,
        context: &RunContext,
        role: &Role,
        home: &AgentHome,
        turn: &TurnRequest,
    ) -> StepResult<String> {
        let mut env = home.variables.clone();
        env.push(("PROOFMARK_ROLE".into(), role.to_string().into()));
        let (backend, env) = (self.name.as_str(), &env[..]);
        let command = match &self.kind {
            ExternalAgentKind::Command(command) => command,
            ExternalAgentKind::Cli { cli, program, model } => {
                let is_under_way = Cell::new(false);
                let cli_turn = CliTurn { context, turn, backend, cli, program, env, is_under_way };
                return cli_turn.run(role, model.as_deref());
            }
        };
        let mut answer = String::new();
        let program = AgentProcess { backend, command, env, input: turn.transcript };
        let (exit, errors) = program.run(context, turn.sandbox, &mut |line| {
            answer.push_str(line);
            Ok(())
        })?;
        if !exit.success() {
            return Err(Error::external(backend, exit_message(exit, &errors)).into());
        }
        redact_in_place(&mut answer);
        (turn.events)(Event::Message { text: answer.clone() });
        Ok(answer)
    }
}
