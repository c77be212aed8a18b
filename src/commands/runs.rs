//! `proofmark runs`: lists `solve` runs.

use proofmark_app::{Context, Result, exit};

use crate::runs;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// List the runs of every repository
    #[arg(long)]
    all: bool,
}

pub fn runs(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let everywhere = args.all || context.repository_if_any()?.is_none();
    let runs = runs::list(context, everywhere)?.into_iter().map(|(_, status)| status);
    terminal.runs(runs.collect(), everywhere)?;
    Ok(exit::SUCCESS)
}
