//! The settings of a `solve` run, as its journal stores them.

use proofmark_app::flags::{GateFlags, ModelFlags, PermissionFlags, RoleFlags};
use proofmark_app::settings::agent;
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Result};
use proofmark_solve::{Destination, Journal, StoredSettings};
use serde::{Deserialize, Serialize};

use crate::cli::Command;
use crate::commands::resume::SettingOverrides;
use crate::commands::solve::Args;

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

impl RunSettings {
    pub fn resolve(args: Args, config: &Config) -> Result<Self> {
        Ok(Self {
            persona: agent::read_persona(config, args.model.persona.as_deref())?,
            destination: args.destination(),
            model: args.model.resolved(config),
            roles: args.roles.resolved(config),
            gate: args.gate,
            permissions: args.permissions,
            max_rounds: args.max_rounds,
        })
    }

    /// Reads a run's settings. `config` is used only to migrate a journal of version 1.
    pub fn load(journal: &Journal, config: &Config) -> Result<Self> {
        match journal.settings()? {
            StoredSettings::Resolved(settings) => Ok(settings),
            StoredSettings::CommandLinesV1(command_lines) => {
                let settings = Self::from_command_lines(&command_lines, config)?;
                journal.store_settings(&settings)?;
                Ok(settings)
            }
        }
    }

    /// Applies the flags of a `resume`.
    pub fn with(self, changes: SettingOverrides) -> Self {
        Self {
            max_rounds: changes.max_rounds.or(self.max_rounds),
            roles: self.roles.overridden_by(changes.roles),
            model: self.model.overridden_by(changes.model),
            ..self
        }
    }

    /// Version 1 stored the command line of `solve`, and of each `resume` that changed a setting.
    fn from_command_lines(command_lines: &[Vec<String>], config: &Config) -> Result<Self> {
        let mut commands = command_lines.iter().map(|words| Command::parse_arguments(words));
        let Some(Command::Solve(args)) = commands.next().transpose()?.flatten() else {
            return Err(CommandError::new("the run's journal does not hold a `solve` command"));
        };
        commands.try_fold(Self::resolve(*args, config)?, |settings, command| {
            Ok(match command? {
                Some(Command::Resume(args)) => settings.with(args.changes),
                _ => settings,
            })
        })
    }
}
