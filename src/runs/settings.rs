//! Resolves the settings of a `solve` run from its flags, and reads them back from its journal.

use proofmark_app::run_setup::RunSettings;
use proofmark_app::settings::agent;
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Result};
use proofmark_solve::{Journal, StoredSettings};

use crate::cli::Command;
use crate::commands::solve::Args;

pub fn resolve(args: Args, config: &Config) -> Result<RunSettings> {
    Ok(RunSettings {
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
pub fn load(journal: &Journal, config: &Config) -> Result<RunSettings> {
    match journal.settings()? {
        StoredSettings::Resolved(settings) => Ok(settings),
        StoredSettings::CommandLinesV1(command_lines) => {
            let settings = from_command_lines(&command_lines, config)?;
            journal.store_settings(&settings)?;
            Ok(settings)
        }
    }
}

/// Version 1 stored the command line of `solve`, and of each `resume` that changed a setting.
fn from_command_lines(command_lines: &[Vec<String>], config: &Config) -> Result<RunSettings> {
    let mut commands = command_lines.iter().map(|words| Command::parse_arguments(words));
    let Some(Command::Solve(args)) = commands.next().transpose()?.flatten() else {
        return Err(CommandError::new("the run's journal does not hold a `solve` command"));
    };
    commands.try_fold(resolve(*args, config)?, |settings, command| {
        Ok(match command? {
            Some(Command::Resume(args)) => args.changes.applied_to(settings),
            _ => settings,
        })
    })
}
