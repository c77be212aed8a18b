use std::path::PathBuf;

use proofmark_gate::Receipt;

use crate::context::Context;
use crate::exit;
use crate::failure::Result;
use crate::terminal::Occasion;

#[derive(clap::Args, Default)]
pub struct Args {
    /// The receipt's folder
    #[arg(value_name = "DIR")]
    pub receipt: PathBuf,
}

pub fn verify(context: &Context, args: Args) -> Result<u8> {
    let folder = context.here.join(&args.receipt);
    let mut judgement = Receipt::open(&folder)?.judgement;
    let mut repository = context.repository()?;
    repository.leave_out(&folder);
    judgement.verdict = judgement.verdict.applied_to(&repository.snapshot()?.tree);
    context.terminal.verdict(&judgement, &folder, Occasion::Verify)?;
    Ok(exit::of(&judgement.verdict))
}
