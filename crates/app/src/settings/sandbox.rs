//! Decides what the sandbox hides, guards and allows, from the user's config and the project's.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use proofmark_exec::{SandboxExceptions, SandboxHost, SandboxSettings};
use proofmark_gate::SigningKey;

use crate::paths::{config_folder, configured_path, own_program};
use crate::settings::config::Config;
use crate::{CommandError, Context, Result};

/// Key variables that Proofmark does not use, but hides because the user's other tools may.
const OTHER_KEYS: [&str; 1] = ["GOOGLE_API_KEY"];

/// Finds out which sandbox works on this machine, and applies [`policy`] to it.
pub fn probe(
    context: &Context,
    config: &Config,
    root: &Path,
    key: Option<&SigningKey>,
) -> Result<SandboxHost> {
    Ok(SandboxHost::probe(policy(context, config, root, key)?)?)
}

/// Builds the sandbox settings for the project at `root`. Also registers the project's and the
/// user's secrets for redaction.
pub fn policy(
    context: &Context,
    config: &Config,
    root: &Path,
    key: Option<&SigningKey>,
) -> Result<SandboxSettings> {
    let mut settings = SandboxSettings::new(own_program()?, context.folders.state.join("reverted"));
    settings.mode = config.sandbox.mode.unwrap_or_default();
    settings.network = config.sandbox.network.unwrap_or(true);
    for own in [&context.folders.state, &context.folders.cache] {
        // Only a folder that exists can be hidden.
        DirBuilder::new().recursive(true).mode(0o700).create(own).map_err(CommandError::at(own))?;
        settings.hidden.push(own.clone());
    }
    settings.hidden.extend(key.and_then(SigningKey::private_file));
    let folder = config_folder()?;
    settings.guarded = ["config.toml", "hooks.json", "mcp.json"].map(|it| folder.join(it)).into();

    let keys =
        proofmark_model::key_variables().chain(proofmark_solve::key_variables()).chain(OTHER_KEYS);
    settings.secret_variables = keys.map(Into::into).collect();
    // A trusted project may have replaced a provider, whose key is still a secret.
    let providers = context.user_config.providers.values().chain(config.providers.values());
    for name in providers.flat_map(|it| it.secret_variables()) {
        std::env::var(name).iter().for_each(|key| proofmark_secrets::learn(name, key));
        settings.secret_variables.push(name.into());
    }

    // Exceptions come only from the user's config. Trusting a project to choose a model must not
    // give it the user's logins.
    let own = &context.user_config.sandbox;
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let resolved =
        |paths: &[PathBuf]| paths.iter().map(|it| real(configured_path(root, it))).collect();
    settings.exceptions = SandboxExceptions {
        variables: own.allow_env.clone(),
        readable: resolved(&own.allow_read),
        writable: resolved(&own.allow_write),
    };
    settings.hide_credentials(root, proofmark_solve::credentials());
    Ok(settings)
}
