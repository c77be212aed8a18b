//! `proofmark bench review`: measures a verifier on patches that are known to be right or wrong.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use proofmark_app::flags::{RoleFlags, VerifierFlags};
use proofmark_app::{Context, exit, paths, signals};
use proofmark_bench::ReviewMeasurement;

use super::Result;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Has a folder for each task, with `repo`, `task.md`, and patches in `right` and `wrong`
    cases: PathBuf,
    /// Where the receipts and results go. A patch that has a verdict there is not reviewed again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Measure the gate alone, and call no model
    #[arg(long)]
    no_review: bool,
    /// How many patches to review at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn review(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let (VerifierFlags { verifier, model }, config) = (args.verifier, &context.user_config);
    // The flags name what the config would choose, so that another model's results are not reused.
    let (roles, model) =
        (RoleFlags::only_verifier(verifier, &model, config), model.resolved(config));
    if !args.no_review {
        roles.backends(&model, config, Err)?;
    }
    let flags = roles.verifier_argument().into_iter().chain(model.arguments(&context.cwd));
    let measurement = ReviewMeasurement {
        program: paths::own_program()?,
        cases: args.cases,
        out: args.out,
        verifier: (!args.no_review).then(|| flags.collect()),
        jobs: args.jobs.get(),
    };
    let done = AtomicUsize::new(0);
    let accuracy = measurement.run(signals::listen(), &|patch, all| {
        terminal.patch_reviewed(patch, done.fetch_add(1, Ordering::Relaxed) + 1, all);
    })?;
    let exit = if accuracy.no_verdict == 0 { exit::SUCCESS } else { exit::FAILURE };
    terminal.review_accuracy(accuracy)?;
    Ok(exit)
}
