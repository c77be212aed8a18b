//! `proofmark apply`: delivers a run's accepted patch.

use proofmark_app::display::summary::git_apply;
use proofmark_app::run_setup::{RunSettings, fail_when_needed};
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Context, Result};
use proofmark_solve::{Delivery, Destination, RunPhase, RunStatus};

use crate::runs::prepared::PreparedRun;
use crate::runs::{self, RUN_HELP, StoredRun, settings};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: Option<String>,
    /// Commit the patch on this new branch, and leave the working tree alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn apply(context: Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let StoredRun { journal, status } =
        StoredRun::find(&context, args.run.as_deref(), RunStatus::is_undelivered)?;
    journal.own()?;
    let start = journal.start();
    if status.review_only {
        let problem = format!("run {} is a review, and has no patch of its own", start.run);
        return Err(CommandError::usage(
            problem,
            "Name a `solve` run. `proofmark runs` lists them.",
        ));
    }
    if !journal.has_accepted()? {
        let (run, apply) = (&start.run, git_apply());
        let hint = format!("To take its work unproved: proofmark show {run} --patch | {apply}");
        return Err(CommandError::usage(format!("run {} has no accepted patch", start.run), hint));
    }
    if matches!(status.phase, RunPhase::Accepted { delivery: Some(Delivery::Applied), .. })
        && args.branch.is_none()
    {
        terminal.warn("This patch was applied before, so your tree may already have it.");
    }
    let context = runs::enter_start_folder(context, start)?;
    let destination = args.branch.clone().map_or(Destination::WorkingTree, Destination::Branch);
    let settings =
        |config: &Config| Ok(RunSettings { destination, ..settings::load(&journal, config)? });
    // A missing backend is not an error yet: a role is needed only if a merged patch must be
    // verified.
    let prepared =
        PreparedRun::prepare(&context, terminal, settings, Some(start), fail_when_needed)?;
    args.branch.iter().try_for_each(|name| prepared.repository.check_new_branch(name))?;
    prepared.resume(&journal)
}
