//! `proofmark permit`: says whether the permission rules allow a command.

use proofmark_agent::permissions::{ProjectPaths, ToolAction};
use proofmark_app::flags::PermissionFlags;
use proofmark_app::settings::project_config;
use proofmark_app::{Context, Result, exit};
use proofmark_exec::Sandbox;
use proofmark_gate::report;

use crate::terminal::Terminal;
use crate::terminal::json::{JsonLine, PermitDecision};

#[derive(clap::Args)]
pub struct Args {
    /// A shell command, as one argument
    command: String,
    #[command(flatten)]
    permissions: PermissionFlags,
}

pub fn permit(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let root = context.repository_if_any()?.map_or(context.cwd.clone(), |it| it.root().into());
    let policy = args.permissions.resolve(&project_config::load(context, &root)?).policy;
    // No real sandbox is needed, because this only looks up paths.
    let files = Sandbox::in_process(&context.cwd)?;
    let mut workspace = ProjectPaths::of(&files);
    workspace.root = root;

    let (decision, cause, reason) =
        match policy.permit(&ToolAction::Run(&args.command), &workspace).headless() {
            Ok(()) => {
                let reason = format!("The mode `{}` and its rules allow all of it.", policy.mode);
                (PermitDecision::Allow, None, reason)
            }
            Err(refusal) => (PermitDecision::Deny, Some(refusal.cause), refusal.to_string()),
        };
    let label = if cause.is_some() { "deny" } else { "allow" };
    let text = format!("{label}: {}", report::visible(&reason));
    terminal.result(&JsonLine::Permit { decision, cause, reason }, &text)?;
    Ok(exit::SUCCESS)
}
