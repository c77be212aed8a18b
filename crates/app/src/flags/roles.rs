//! The flags that choose the agent backend for each role of a `solve` run.

use std::sync::Arc;

use proofmark_solve::{AgentBackend, BackendSpec, ExternalAgent, RoleBackends};
use serde::{Deserialize, Serialize};

use crate::flags::ModelFlags;
use crate::paths::{config_folder, configured_path};
use crate::settings::config::{Config, RolesConfig};
use crate::{CommandError, Result};

#[derive(clap::Args, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Roles")]
pub struct RoleFlags {
    /// Who writes the patch: builtin, PROVIDER/NAME, codex[:MODEL], claude[:MODEL] or command:CMD
    /// [default: builtin]
    #[arg(long, value_name = "PLAYER")]
    worker: Option<BackendSpec>,
    /// Who examines the patch and hears appeals [default: --model, or else as --worker]
    #[arg(long, value_name = "PLAYER")]
    verifier: Option<BackendSpec>,
    /// Who draws up the contract, divides the work and proposes checks [default: --model, or else
    /// as --worker]
    #[arg(long, value_name = "PLAYER")]
    scout: Option<BackendSpec>,
}

// The flags of `review` and `hook stop --review`.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct VerifierFlags {
    /// Who examines the patch: builtin, PROVIDER/NAME, codex[:MODEL], claude[:MODEL] or command:CMD
    /// [default: --model]
    #[arg(long, value_name = "PLAYER", help_heading = "Model")]
    pub verifier: Option<BackendSpec>,
    #[command(flatten)]
    pub model: ModelFlags,
}

impl RoleFlags {
    pub fn for_worker(worker: BackendSpec) -> Self {
        Self { worker: Some(worker), ..Self::default() }
    }

    /// Overrides these flags with each flag that `later` sets.
    pub fn overridden_by(self, later: Self) -> Self {
        Self {
            worker: later.worker.or(self.worker),
            verifier: later.verifier.or(self.verifier),
            scout: later.scout.or(self.scout),
        }
    }

    /// Fills in the roles that `config` names and no flag does.
    pub fn resolved(self, config: &Config) -> Self {
        let RolesConfig { worker, verifier, scout, .. } = config.roles.clone();
        Self { worker, verifier, scout }.overridden_by(self)
    }

    /// The roles of a run that only reviews, in which the verifier is the one backend to create.
    pub fn only_verifier(
        verifier: Option<BackendSpec>,
        model: &ModelFlags,
        config: &Config,
    ) -> Self {
        Self { verifier, ..Self::default() }.with_only_verifier(model, config)
    }

    /// Like [`Self::only_verifier`], for the verifier that these flags name.
    pub fn with_only_verifier(&self, model: &ModelFlags, config: &Config) -> Self {
        let [_, verifier, _] = self.specs(model, config);
        Self {
            worker: Some(verifier.clone()),
            scout: Some(verifier.clone()),
            verifier: Some(verifier),
        }
    }

    /// The flag that gives a child process the same verifier.
    pub fn verifier_argument(&self) -> Option<String> {
        self.verifier.clone().map(|it| format!("--verifier={}", String::from(it)))
    }

    /// Returns the backend specs of the worker, the verifier and the scout, in that order.
    fn specs(&self, model: &ModelFlags, config: &Config) -> [BackendSpec; 3] {
        let named =
            |flag: &Option<BackendSpec>, key: &Option<BackendSpec>| flag.clone().or(key.clone());
        let worker =
            named(&self.worker, &config.roles.worker).unwrap_or(BackendSpec::Builtin(None));
        // A user with only a Codex or Claude subscription has no model, so the other roles default
        // to the worker's backend.
        let has_model = model.model.is_some() || config.model.is_some();
        let fallback = if has_model { BackendSpec::Builtin(None) } else { worker.clone() };
        let verifier = named(&self.verifier, &config.roles.verifier).unwrap_or(fallback.clone());
        [worker, verifier, named(&self.scout, &config.roles.scout).unwrap_or(fallback)]
    }

    /// Creates the backend of each role. If one cannot be created, `on_unavailable` either returns
    /// the error or supplies a placeholder.
    pub fn backends(
        &self,
        model: &ModelFlags,
        config: &Config,
        on_unavailable: fn(CommandError) -> Result<AgentBackend>,
    ) -> Result<RoleBackends> {
        let (specs, mut model) = (self.specs(model, config), model.clone());
        if model.model.is_none()
            && config.model.is_none()
            && !specs.contains(&BackendSpec::Builtin(None))
        {
            // Make the first role's model the main one, so that --base-url applies to its provider
            // only and no other provider's key is sent to that address.
            model.model = specs.iter().find_map(|spec| match spec {
                BackendSpec::Builtin(name) => name.clone(),
                _ => None,
            });
        }
        let mut created: Vec<(&BackendSpec, AgentBackend)> = Vec::new();
        let mut fill = |index: usize| {
            let spec = &specs[index];
            let known = created.iter().find(|(known, _)| *known == spec).map(|(_, it)| it.clone());
            let backend = known
                .map_or_else(|| create_backend(spec, &model, config).or_else(on_unavailable), Ok)?;
            created.push((spec, backend.clone()));
            Result::Ok(backend)
        };
        Ok(RoleBackends { worker: fill(0)?, verifier: fill(1)?, scout: fill(2)? })
    }
}

fn create_backend(spec: &BackendSpec, model: &ModelFlags, config: &Config) -> Result<AgentBackend> {
    let Some(mut external) = ExternalAgent::find(spec)? else {
        let name = if let BackendSpec::Builtin(name) = spec { name.as_deref() } else { None };
        return Ok(AgentBackend::Builtin(Arc::new(model.client(config, name)?)));
    };
    if model.limits(config).max_cost.is_some() {
        let problem = "a cost limit cannot be kept, since an outside agent makes its own requests";
        return Err(CommandError::usage(problem, "Leave the limit out, and use --timeout."));
    }
    if config.sandbox.network == Some(false) && matches!(spec, BackendSpec::Cli { .. }) {
        let problem = "an outside agent cannot reach its model, since the sandbox has no network";
        return Err(CommandError::usage(
            problem,
            "Set `network = true` under [sandbox], or use --model.",
        ));
    }
    let folder = config_folder()?;
    external.keys = config.roles.keys.clone();
    external.folders = config.roles.folders.iter().map(|it| configured_path(&folder, it)).collect();
    Ok(AgentBackend::External(external))
}
