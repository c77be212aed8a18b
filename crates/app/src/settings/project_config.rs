//! Combines the user's config with a project's `proofmark.toml`.
//!
//! Anyone may have written the project's file. Until the user trusts it, it can only tighten the
//! user's settings.

use std::path::Path;

use proofmark_gate::config::FILE;
use proofmark_repo::{Repository, TreeId};

use super::claude_rules;
use super::config::Config;
use super::trust::Trust;
use crate::paths::configured_path;
use crate::{Context, Result, input};

/// The config for the project at `root`, from the files in its working tree.
pub fn load(context: &Context, root: &Path) -> Result<Config> {
    let config = from_bytes(context, root, &input::optional_file(&root.join(FILE))?)?;
    Ok(with_claude_rules(context, root, None, config))
}

/// The config for judging a change from `base`. The base's `proofmark.toml` counts, so that a change
/// cannot loosen its own checks or choose its own verifier.
pub fn of_base(context: &Context, repository: &Repository, base: &TreeId) -> Result<Config> {
    // The working tree's copy is read only to report errors in it.
    Config::read(&repository.root().join(FILE))?;
    let project = repository.store().read(base, Path::new(FILE))?;
    from_bytes(context, repository.root(), &project.unwrap_or_default())
}

/// Like [`of_base`], and with the rules from Claude Code's settings, which bind a verifier. The
/// change can neither add such a rule nor remove one.
pub fn for_review(
    context: &Context,
    repository: &Repository,
    [base, candidate]: [&TreeId; 2],
) -> Result<Config> {
    let (root, store) = (repository.root(), repository.store());
    let in_tree = |tree| store.read(tree, Path::new(claude_rules::SETTINGS));
    // A file that git ignores is in neither tree, and is the user's own.
    let shared = in_tree(base)?.or(in_tree(candidate)?.map(|_| Vec::new()));
    Ok(with_claude_rules(context, root, shared.as_deref(), of_base(context, repository, base)?))
}

fn with_claude_rules(
    context: &Context,
    root: &Path,
    shared: Option<&[u8]>,
    mut config: Config,
) -> Config {
    let warnings = claude_rules::import(root, shared, &mut config.permissions);
    warnings.iter().for_each(|warning| context.notices.warn(warning));
    config
}

/// The config for the project at `root`, given the content of its `proofmark.toml`.
pub fn from_bytes(context: &Context, root: &Path, project_file: &[u8]) -> Result<Config> {
    let trust = Trust::new(&context.folders.state, root, project_file)?;
    let is_trusted = trust.is_granted();
    tracing::debug!(?root, bytes = project_file.len(), is_trusted, "read the project's {FILE}");
    if is_trusted {
        let names_persona = trust.settings.contains_key("persona");
        let mut config = trust.over(context.user_config_table.clone())?;
        if !config.sandbox.has_exceptions_of(&context.user_config.sandbox) {
            context.notices.warn(&format!(
                "The `allow_` keys under [sandbox] in {FILE} are ignored. Put them in your own config."
            ));
        }
        // A key's command runs outside the sandbox, and so could run a script that an agent wrote.
        for (name, provider) in &mut config.providers {
            let own = context.user_config.providers.get(name).and_then(|it| it.key_command.clone());
            if std::mem::replace(&mut provider.key_command, own.clone()) != own {
                context.notices.warn(&format!(
                    "`key_command` in {FILE} is ignored. Put it in your own config."
                ));
            }
        }
        if names_persona {
            config.persona = config.persona.map(|path| configured_path(root, &path));
        }
        return Ok(config);
    }
    let mut config = context.user_config.clone();
    for key in config.apply_untrusted(project_file)? {
        context.notices.warn(&format!(
            "`{key}` in {FILE} is ignored. Read the file, then allow it with `proofmark trust`."
        ));
    }
    Ok(config)
}
