//! `proofmark trust`: approves or revokes a project's settings, hooks and MCP servers.

use std::path::Path;

use proofmark_app::settings::extensions::Extensions;
use proofmark_app::settings::trust::{self, ExtensionTrust, Trust};
use proofmark_app::{CommandError, Context, Result, exit, input};
use proofmark_gate::config::FILE;
use proofmark_gate::report::visible;

use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    /// Stop trusting this project, and forget the rules saved for it
    #[arg(long)]
    revoke: bool,
}

pub fn trust(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let root = context.project_root()?;
    let text = if args.revoke {
        trust::revoke(&context.folders.state, &root)?;
        format!("This project's {FILE} can now only name checks and tighten your settings.")
    } else {
        grant(context, &root)?
    };
    let path = root.join(FILE).display().to_string();
    terminal.result(&JsonLine::Trust { path, trusted: !args.revoke }, &text)?;
    Ok(exit::SUCCESS)
}

/// Trusts the project, and returns a text that lists what was approved.
fn grant(context: &Context, root: &Path) -> Result<String> {
    let (state, path) = (&context.folders.state, root.join(FILE));
    let config = Trust::new(state, root, &input::optional_file(&path)?)?;
    let extensions = Extensions::load_project(root).print_warnings(context);
    let mut text = String::new();
    let mut tell = |heading: &str, list: &str| {
        text += &format!("{heading}:\n\n  {}\n\n", visible(list.trim()).replace('\n', "\n  "));
    };
    if !config.settings.is_empty() {
        config.grant()?;
        tell(
            &format!("These settings in {FILE} now override your own"),
            &config.settings.to_string(),
        );
    }
    if !extensions.describe().is_empty() {
        ExtensionTrust::new(state, root).grant(&extensions)?;
        tell("These now start with the agent", &extensions.describe().join("\n"));
    }
    if text.is_empty() {
        let problem = format!("{} sets nothing that needs trust", path.display());
        return Err(CommandError::usage(problem, "Checks under [gate] count without it."));
    }
    Ok(text + "An edit to them ends the trust, and so does `proofmark trust --revoke`.")
}
