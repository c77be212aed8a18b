use crate::context::Context;
use crate::failure::Result;
use crate::{exit, runs};

#[derive(clap::Args)]
pub struct Args {
    /// List the runs of every repository
    #[arg(long)]
    all: bool,
}

pub fn runs(context: &Context, args: Args) -> Result<u8> {
    let everywhere = args.all || context.repository_if_any()?.is_none();
    let runs = runs::list(context, everywhere)?.into_iter().map(|(_, status)| status);
    context.terminal.runs(runs.collect(), everywhere)?;
    Ok(exit::SUCCESS)
}
