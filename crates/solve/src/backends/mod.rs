//! The agent backends that can fill a role: the built-in agent, Codex, Claude Code or any command.
//!
//! To add another agent's CLI, define an [`AgentCli`] in a file like `codex.rs` and list it in
//! [`AGENT_CLIS`]. A backend that is not a CLI needs a variant of [`BackendSpec`] and
//! [`AgentBackend`], which `role_session.rs` dispatches on and the app crate's `flags/roles.rs`
//! creates.
//!
//! Flags, JSON and the journal call a backend a "player".

mod builtin;
mod claude;
mod cli;
mod codex;
mod external;
mod home;
mod login;
mod process;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use proofmark_agent as agent;
use proofmark_exec::Sandbox;
use proofmark_model::{Client, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::journal::SavedConversation;
use crate::{Result, Role};
pub(crate) use builtin::BuiltinAgent;
use cli::AgentCli;
pub use external::ExternalAgent;
pub(crate) use home::AgentHome;

const AGENT_CLIS: [&AgentCli; 2] = [&codex::CODEX, &claude::CLAUDE];

/// `builtin`, `PROVIDER/NAME`, `codex[:MODEL]`, `claude[:MODEL]` or `command:CMD`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(rename = "Player")]
pub enum BackendSpec {
    /// With the run's model, or one of its own.
    Builtin(Option<String>),
    Cli {
        program: String,
        model: Option<String>,
    },
    Command(String),
}

impl FromStr for BackendSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, rest) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        let name = name.trim().to_lowercase();
        let cli = AGENT_CLIS.iter().find(|cli| cli.program == name);
        match (name.as_str(), rest, cli) {
            ("builtin", None, _) => Ok(Self::Builtin(None)),
            ("command", Some(command), _) if !command.is_empty() => {
                Ok(Self::Command(command.into()))
            }
            (_, model, Some(cli)) if model != Some("") => {
                Ok(Self::Cli { program: cli.program.into(), model: model.map(Into::into) })
            }
            _ if name.contains('/') => Ok(Self::Builtin(Some(text.trim().into()))),
            _ => {
                Err("expected builtin, PROVIDER/NAME, codex[:MODEL], claude[:MODEL] or command:CMD")
            }
        }
    }
}

impl From<BackendSpec> for String {
    fn from(spec: BackendSpec) -> Self {
        match spec {
            BackendSpec::Builtin(model) => model.unwrap_or("builtin".into()),
            BackendSpec::Cli { program, model: None } => program,
            BackendSpec::Cli { program, model: Some(model) } => format!("{program}:{model}"),
            BackendSpec::Command(command) => format!("command:{command}"),
        }
    }
}

impl TryFrom<String> for BackendSpec {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse()
    }
}

/// A [`BackendSpec`] that has been resolved to a model client or an installed program.
#[derive(Clone, Debug)]
pub enum AgentBackend {
    Builtin(Arc<Client>),
    External(ExternalAgent),
    /// A backend that could not be created. This is an error only if its role is needed.
    Unavailable {
        problem: String,
        hint: String,
    },
}

impl AgentBackend {
    pub fn name(&self) -> &str {
        match self {
            Self::Builtin(client) => client.name(),
            Self::External(external) => &external.name,
            Self::Unavailable { .. } => "nobody",
        }
    }
}

/// The backend for each kind of role.
#[derive(Clone, Debug)]
pub struct RoleBackends {
    pub scout: AgentBackend,
    pub worker: AgentBackend,
    pub verifier: AgentBackend,
}

impl RoleBackends {
    pub(crate) fn in_role(&self, role: &Role) -> &AgentBackend {
        match role {
            _ if role.is_scout() => &self.scout,
            _ if role.is_worker() => &self.worker,
            _ => &self.verifier,
        }
    }
}

/// The paths where external agents keep their logins. The sandbox hides them from other commands.
pub fn credentials() -> Vec<PathBuf> {
    BTreeSet::from_iter(AGENT_CLIS.iter().flat_map(|cli| cli.secrets())).into_iter().collect()
}

/// The environment variables that may hold an external agent's API key.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    AGENT_CLIS.iter().flat_map(|cli| cli.keys).copied()
}

/// One message to a backend, with all that the backend needs to answer it.
pub(crate) struct TurnRequest<'a> {
    /// How many messages this role session has sent before this one.
    pub earlier: usize,
    pub message: &'a str,
    /// All earlier messages and answers followed by `message`, for a backend that does not remember
    /// them.
    pub transcript: &'a str,
    pub sandbox: &'a Sandbox,
    /// The backend's saved conversation and its usage so far, if it has one.
    pub conversation: Option<(SavedConversation, Usage)>,
    pub on_new_conversation: &'a dyn Fn(String) -> Result<()>,
    pub events: &'a dyn Fn(agent::Event),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_is_parsed_as_users_type_it() {
        let codex = |model: Option<&str>| BackendSpec::Cli {
            program: "codex".into(),
            model: model.map(Into::into),
        };
        for (text, spec) in [
            (" Codex ", Some(codex(None))),
            ("codex: gpt-5.5", Some(codex(Some("gpt-5.5")))),
            ("ollama/Qwen:7b", Some(BackendSpec::Builtin(Some("ollama/Qwen:7b".into())))),
            ("command:bin/a --b c:D", Some(BackendSpec::Command("bin/a --b c:D".into()))),
            ("command:", None),
            ("codex:", None),
            ("builtin:x/y", None),
            ("gemini", None),
        ] {
            assert_eq!(text.parse().ok(), spec, "{text}");
            assert_eq!(spec.clone().and_then(|it| String::from(it).parse().ok()), spec);
        }
    }
}
