//! `proofmark init --hook`: installs the hooks in the settings of Claude Code or Codex.

use proofmark_app::atomic_write::save;
use proofmark_app::flags::GateFlags;
use proofmark_app::settings::claude_rules;
use proofmark_app::settings::extensions::CODEX_HOOKS;
use proofmark_app::{CommandError, Context, Result, exit, input};
use proofmark_gate::config::FILE;
use proofmark_gate::{Error, Plan, ProofPolicy};
use proofmark_repo::Repository;

use super::settings::{HookSpec, SettingsFile};
use crate::terminal::Terminal;
use crate::terminal::json::{HookAgent, JsonLine};

/// The hooks to install. They call `proofmark` by name, not by path, because a team shares the
/// file.
const HOOKS: [HookSpec; 2] = [
    HookSpec { event: "UserPromptSubmit", command: "proofmark hook prompt", timeout_seconds: 120 },
    // The timeout allows four trials, each with a check's default time limit.
    HookSpec { event: "Stop", command: "proofmark hook stop", timeout_seconds: 7200 },
];

pub fn install(context: &Context, terminal: &Terminal, agent: HookAgent) -> Result<u8> {
    let (file, next) = match agent {
        HookAgent::Claude => {
            (claude_rules::SETTINGS, "Start Claude Code again, at this repository's root.")
        }
        HookAgent::Codex => {
            (CODEX_HOOKS, "In Codex, trust this project and approve both with /hooks.")
        }
    };
    let repository = context.repository()?;
    let path = repository.root().join(file);
    let existing = input::optional_file(&path)?;
    let settings = SettingsFile::parse(existing.clone())
        .and_then(|settings| HOOKS.iter().try_fold(settings, SettingsFile::with))
        .map_err(|problem| {
            let hint = "It is as it was. Correct it, and run this again.";
            CommandError::usage(format!("the hooks cannot be added to {file}: {problem}"), hint)
        })?;
    let can_be_judged = has_a_check(context, &repository)?;
    let changed = settings.text().as_bytes() != existing;
    if changed {
        save(&path, settings.text())?;
    }

    if settings.is_on("disableAllHooks") {
        terminal.warn(&format!("No hook runs while {file} has `disableAllHooks`."));
    }
    if which::which("proofmark").is_err() {
        terminal.warn("`proofmark` is not on PATH, where the agent will look for it.");
    }
    if !can_be_judged {
        terminal.warn(&format!(
            "No check is detected here. Put `checks = [\"…\"]` under [gate] in {FILE}."
        ));
    }
    let text = match changed {
        true => format!(
            "Added two hooks to {file}: one notes the tree at each prompt, and one runs the gate \
             when the agent stops.\n{next}"
        ),
        false => format!("{file} has the hooks already."),
    };
    let path = path.display().to_string();
    terminal.result(&JsonLine::HookInstalled { agent, path, changed }, &text)?;
    Ok(exit::SUCCESS)
}

fn has_a_check(context: &Context, repository: &Repository) -> Result<bool> {
    let options = GateFlags::default().options(&context.user_config);
    match Plan::new(repository, &repository.working_tree()?, None, &options, ProofPolicy::Optional)
    {
        Err(Error::NoCheck) => Ok(false),
        planned => Ok(planned.map(|_| true)?),
    }
}
