//! Turns the settings of a `solve` or `review` run into what the solver needs.

use proofmark_agent::AgentSettings;
use proofmark_agent::hooks::HookEvent;
use proofmark_exec::SandboxHost;
use proofmark_gate::{ReceiptFolder, SigningKey};
use proofmark_repo::{Repository, Snapshot};
use proofmark_solve::{
    AgentBackend, DEFAULT_MAX_ROUNDS, Destination, Journal, RoleBackends, RunStart, SolveRequest,
};
use serde::{Deserialize, Serialize};

use crate::display::summary::how_to_resume;
use crate::flags::{GateFlags, ModelFlags, PermissionFlags, RoleFlags};
use crate::settings::config::Config;
use crate::settings::extensions::Extensions;
use crate::settings::{agent as agent_settings, sandbox};
use crate::{CommandError, Context, Result, signals};

/// Everything that defines a run, so that `resume` goes on with the same run.
///
/// The model, the roles and the persona are resolved from flags and config when the run begins.
/// Limits and permissions hold only what flags gave: the config's are the user's standing policy,
/// so they are read again, as the sandbox's settings and the keys are.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunSettings {
    pub model: ModelFlags,
    pub roles: RoleFlags,
    /// The text that replaces the built-in persona.
    pub persona: Option<String>,
    pub gate: GateFlags,
    pub permissions: PermissionFlags,
    pub max_rounds: Option<u32>,
    pub destination: Destination,
}

/// Handles a backend that cannot be created: either returns the error, or supplies a placeholder.
pub type OnUnavailable = fn(CommandError) -> Result<AgentBackend>;

/// Puts off the error until the role is needed.
pub fn fail_when_needed(CommandError { message, hint, .. }: CommandError) -> Result<AgentBackend> {
    Ok(AgentBackend::Unavailable { problem: message, hint: hint.unwrap_or_default() })
}

/// A run's settings, resolved and checked. Making one starts nothing and stores nothing.
pub struct RunSetup {
    pub settings: RunSettings,
    pub config: Config,
    pub backends: RoleBackends,
    pub key: Option<SigningKey>,
    pub host: SandboxHost,
    agent: AgentSettings,
}

impl RunSetup {
    pub fn new(
        context: &Context,
        repository: &Repository,
        config: Config,
        settings: RunSettings,
        on_unavailable: OnUnavailable,
    ) -> Result<Self> {
        let backends = settings.roles.backends(&settings.model, &config, on_unavailable)?;
        let key = settings.gate.signing_key(repository)?;
        let host = sandbox::probe(context, &config, repository.root(), key.as_ref())?;
        let mut agent = agent_settings::with_persona(context, &config, settings.persona.clone());
        agent.permissions = settings.permissions.resolve(&config);
        // Stop hooks are dropped, because the gate decides when an agent may stop. MCP servers are
        // not started, because they could not see the agent's private workspace.
        agent.hooks =
            Extensions::load_trusted(context, repository.root())?.print_warnings(context).hooks;
        agent.hooks.0.retain(|hook| hook.event != HookEvent::Stop);
        Ok(Self { settings, config, backends, key, host, agent })
    }

    pub fn request(&self, start: &RunStart, snapshot: &Snapshot) -> SolveRequest {
        let Self { settings, config, .. } = self;
        let configured_rounds = config.limits.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        SolveRequest {
            run: start.run.clone(),
            task: start.task.clone(),
            base: start.base.clone(),
            began: start.began,
            snapshot: snapshot.clone(),
            options: settings.gate.options(config),
            isolation: settings.gate.isolation(),
            team: start.team,
            review: start.review,
            given: start.given.clone(),
            backends: self.backends.clone(),
            agent: self.agent.clone(),
            max_rounds: settings.max_rounds.unwrap_or(configured_rounds.get()),
            destination: settings.destination.clone(),
        }
    }
}

/// Handles the failure of a new run. If no agent has done any work, its journal and receipt are
/// deleted. Otherwise the error says how to resume it.
pub fn after_failure(
    error: CommandError,
    journal: Journal,
    receipt: ReceiptFolder,
) -> CommandError {
    let error = error.or_interrupted();
    if signals::received().is_some() || journal.has_progress().unwrap_or(true) {
        return error.and_hint(how_to_resume(&journal.start().run));
    }
    let folder = journal.folder().to_owned();
    drop(journal);
    receipt.discard_if_empty();
    // An error in cleaning up must not hide the original error.
    let _ = Journal::remove(&folder);
    error
}
