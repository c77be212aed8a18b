//! `proofmark bench guest`, which the Harbor agent and the EvalScope runner call in a task's
//! container.

use std::num::NonZeroU32;
use std::path::PathBuf;

use proofmark_app::display::text;
use proofmark_app::flags::{ModelFlags, one_of};
use proofmark_app::paths::config_folder;
use proofmark_app::settings::config::{Config, DEFAULT_MAX_STEPS, Dollars};
use proofmark_app::{CommandError, Context, exit};
use proofmark_bench::{Arm, ArmKind, BenchLimits, HarnessAdapter, RepoOptions};
use proofmark_gate::config::ConfigDuration;
use proofmark_model::Upstream;
use serde_json::json;

use super::Result;
use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the arm's command in the current folder, and leave an accepted patch or nothing
    Attempt(Args),
    /// End an attempt and print its outcome. Exit 0 means that the tree can be graded
    Settle {
        /// The attempt's folder
        folder: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Args {
    /// A folder that holds task.md, and gets the attempt's files
    folder: PathBuf,
    /// The command. `team` is `solve --team`
    #[arg(long, default_value = "solve", ignore_case = true)]
    #[arg(value_parser = one_of::<ArmKind>(&["solve", "team"]))]
    arm: ArmKind,
    /// The model, as for `solve`
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: String,
    /// How hard the model should reason, in the provider's words
    #[arg(long)]
    effort: Option<String>,
    /// The most time
    #[arg(long, value_name = "TIME", default_value = "1h")]
    timeout: ConfigDuration,
    /// The most requests to the model
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_STEPS)]
    max_steps: NonZeroU32,
    /// No request starts that could take the total past this
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<Dollars>,
    /// For a harness that submits `git diff HEAD`: reset the tree first, and stage the patch
    #[arg(long)]
    staged: bool,
    /// Delete the refs and objects that came after HEAD first
    #[arg(long)]
    forget_future: bool,
}

pub fn run(context: &Context, terminal: &Terminal, command: Command) -> Result<u8> {
    match command {
        Command::Attempt(args) => attempt(context, args)?,
        Command::Settle { folder } => {
            let (outcome, detail) =
                HarnessAdapter::at(&folder, context.folders.clone())?.settle()?;
            let text = format!("{outcome}: {}", text::line(&detail));
            terminal.result(&json!({"outcome": outcome, "detail": detail}), &text)?;
        }
    }
    Ok(exit::SUCCESS)
}

fn attempt(context: &Context, args: Args) -> Result<()> {
    let adapter = HarnessAdapter::at(&args.folder, context.folders.clone())?;
    let flags = ModelFlags::for_model(Some(args.model), None, args.effort);
    let settings = flags.model_settings(&Config::default(), None);
    let model = Upstream::new(&settings, &proofmark_app::settings::keys::variable)
        .map_err(CommandError::from)?;
    let arm =
        Arm { kind: args.arm, model: Some(model), effort: settings.effort, roles: Vec::new() };
    let limits =
        BenchLimits::new(args.timeout.0, args.max_steps.get(), args.max_cost.map(Into::into));
    let repo_options =
        RepoOptions { staged: args.staged, removes_later_history: args.forget_future };
    Ok(adapter.attempt(&arm, &limits, repo_options, &config_folder()?.join("config.toml"))?)
}
