//! Resolves the settings that shape the built-in agent's system prompt.

use std::env;
use std::path::{Path, PathBuf};

use proofmark_agent::AgentSettings;

use super::config::Config;
use crate::paths::{config_folder, configured_path};
use crate::{Context, Result, input};

/// Builds the agent's settings. `persona_flag` is the file that `--persona` names.
pub fn resolve(
    context: &Context,
    config: &Config,
    persona_flag: Option<&Path>,
) -> Result<AgentSettings> {
    Ok(with_persona(context, config, read_persona(config, persona_flag)?))
}

/// Like [`resolve`], for a persona whose text has already been read.
pub fn with_persona(context: &Context, config: &Config, persona: Option<String>) -> AgentSettings {
    let probes_versions = config.environment.enabled.unwrap_or(true);
    AgentSettings {
        persona,
        user_instructions: user_instruction_files(),
        offline: config.environment.offline.unwrap_or(false),
        version_cache: probes_versions.then(|| context.folders.cache.join("versions.json")),
        ..AgentSettings::default()
    }
}

/// The text of the persona that the flag or else the config names. `None` is the built-in one.
pub fn read_persona(config: &Config, flag: Option<&Path>) -> Result<Option<String>> {
    let folder = config_folder()?;
    let configured = config.persona.as_deref().map(|path| configured_path(&folder, path));
    flag.or(configured.as_deref()).map(input::persona).transpose()
}

/// Proofmark's own file comes first, so that it can take the place of those of other agents.
fn user_instruction_files() -> Vec<PathBuf> {
    let home_of = |variable, folder| {
        let named = env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        named.or_else(|| Some(env::home_dir()?.join(folder)))
    };
    let files = [
        (config_folder().ok(), "AGENTS.md"),
        (home_of("CODEX_HOME", ".codex"), "AGENTS.md"),
        (home_of("CLAUDE_CONFIG_DIR", ".claude"), "CLAUDE.md"),
    ];
    files.into_iter().filter_map(|(folder, name)| Some(folder?.join(name))).collect()
}
