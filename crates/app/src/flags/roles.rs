//! Who fills each role of a `solve` run, by flags and config.

use std::sync::Arc;

use proofmark_solve::{Cast, Choice, Outside, Player};
use serde::{Deserialize, Serialize};

use crate::flags::ModelFlags;
use crate::paths::{config_folder, configured_path};
use crate::settings::config::{Config, Roles};
use crate::{Failure, Result};

#[derive(clap::Args, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Roles")]
pub struct RoleFlags {
    /// Who writes the patch: builtin, PROVIDER/NAME, codex[:MODEL], claude[:MODEL] or command:CMD
    /// [default: builtin]
    #[arg(long, value_name = "PLAYER")]
    worker: Option<Choice>,
    /// Who examines the patch and hears appeals [default: --model, or else as --worker]
    #[arg(long, value_name = "PLAYER")]
    verifier: Option<Choice>,
    /// Who draws up the contract, divides the work and proposes checks [default: --model, or else
    /// as --worker]
    #[arg(long, value_name = "PLAYER")]
    scout: Option<Choice>,
}

impl RoleFlags {
    /// These, but for what `later` sets.
    pub fn amended(self, later: Self) -> Self {
        Self {
            worker: later.worker.or(self.worker),
            verifier: later.verifier.or(self.verifier),
            scout: later.scout.or(self.scout),
        }
    }

    /// Fills in the roles that `config` names and no flag does.
    pub fn resolved(self, config: &Config) -> Self {
        let Roles { worker, verifier, scout, .. } = config.roles.clone();
        Self { worker, verifier, scout }.amended(self)
    }

    /// The worker, the verifier and the scout.
    fn choices(&self, model: &ModelFlags, config: &Config) -> [Choice; 3] {
        let named = |flag: &Option<Choice>, key: &Option<Choice>| flag.clone().or(key.clone());
        let worker = named(&self.worker, &config.roles.worker).unwrap_or(Choice::Builtin(None));
        // A subscriber who names only a worker has no model of their own.
        let has_model = model.model.is_some() || config.model.is_some();
        let usual = if has_model { Choice::Builtin(None) } else { worker.clone() };
        let verifier = named(&self.verifier, &config.roles.verifier).unwrap_or(usual.clone());
        [worker, verifier, named(&self.scout, &config.roles.scout).unwrap_or(usual)]
    }

    /// `absent` says what becomes of a role that cannot be filled.
    pub fn cast(
        &self,
        model: &ModelFlags,
        config: &Config,
        absent: fn(Failure) -> Result<Player>,
    ) -> Result<Cast> {
        let (choices, mut model) = (self.choices(model, config), model.clone());
        if model.model.is_none()
            && config.model.is_none()
            && !choices.contains(&Choice::Builtin(None))
        {
            // So that --base-url goes to one provider, and no other's key is sent there.
            model.model = choices.iter().find_map(|choice| match choice {
                Choice::Builtin(name) => name.clone(),
                _ => None,
            });
        }
        let mut hired: Vec<(&Choice, Player)> = Vec::new();
        let mut fill = |index: usize| {
            let choice = &choices[index];
            let known = hired.iter().find(|(known, _)| *known == choice).map(|(_, it)| it.clone());
            let player = known.map_or_else(|| hire(choice, &model, config).or_else(absent), Ok)?;
            hired.push((choice, player.clone()));
            Result::Ok(player)
        };
        Ok(Cast { worker: fill(0)?, verifier: fill(1)?, scout: fill(2)? })
    }
}

fn hire(choice: &Choice, model: &ModelFlags, config: &Config) -> Result<Player> {
    let Some(mut outside) = Outside::find(choice)? else {
        let name = if let Choice::Builtin(name) = choice { name.as_deref() } else { None };
        return Ok(Player::Builtin(Arc::new(model.client(config, name)?)));
    };
    if model.limits(config).max_cost.is_some() {
        let problem = "a cost limit cannot be kept, since an outside agent makes its own requests";
        return Err(Failure::usage(problem, "Leave the limit out, and use --timeout."));
    }
    if config.sandbox.network == Some(false) && matches!(choice, Choice::Peer { .. }) {
        let problem = "an outside agent cannot reach its model, since the sandbox has no network";
        return Err(Failure::usage(
            problem,
            "Set `network = true` under [sandbox], or use --model.",
        ));
    }
    let folder = config_folder()?;
    outside.keys = config.roles.keys.clone();
    outside.folders = config.roles.folders.iter().map(|it| configured_path(&folder, it)).collect();
    Ok(Player::Outside(outside))
}
