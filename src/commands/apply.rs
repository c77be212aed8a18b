use proofmark_solve::{Delivery, Phase, Player, Status};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::runs::{RUN_HELP, Run};
use crate::sitting::{Sitting, flags_of};
use crate::terminal::git_apply;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: Option<String>,
    /// Commit the patch on this new branch, and leave the working tree alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn apply(context: Context, args: Args) -> Result<u8> {
    let Run { journal, status } = Run::find(&context, args.run.as_deref(), is_undelivered)?;
    journal.own()?;
    let start = journal.start();
    if !journal.has_accepted()? {
        let (run, apply) = (&start.run, git_apply());
        let hint = format!("To take its work unproved: proofmark show {run} --patch | {apply}");
        return Err(Failure::usage(format!("run {} has no accepted patch", start.run), hint));
    }
    if matches!(status.phase, Phase::Accepted { delivery: Some(Delivery::Applied), .. })
        && args.branch.is_none()
    {
        context.terminal.warn("This patch was applied before, so your tree may already have it.");
    }
    let (context, mut flags) = (context.move_to(start)?, flags_of(&journal)?);
    (flags.branch, flags.no_apply) = (args.branch.clone(), false);
    // No role is needed unless the patch must be merged and examined again.
    let absent = |Failure { message, hint, .. }| {
        Ok(Player::Absent { problem: message, hint: hint.unwrap_or_default() })
    };
    let sitting = Sitting::prepare(&context, flags, Some(&start.base), absent)?;
    args.branch.iter().try_for_each(|name| sitting.repository.check_new_branch(name))?;
    sitting.resume(&journal)
}

pub fn is_undelivered(status: &Status) -> bool {
    let Phase::Accepted { delivery, .. } = &status.phase else { return false };
    !matches!(delivery, Some(Delivery::Applied | Delivery::Committed { .. }))
}
