//! `proofmark show`: prints a run's status, patch or trajectory.

use std::fs;
use std::path::Path;

use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_gate::ReceiptFolder;

use crate::runs::{RUN_HELP, StoredRun};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: Option<String>,
    /// Print its patch, accepted or not
    #[arg(long)]
    patch: bool,
    /// Print a summary, or the whole trajectory as Harbor's ATIF
    #[arg(long, value_enum, ignore_case = true, default_value_t, conflicts_with = "patch")]
    format: ShowFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ShowFormat {
    #[default]
    Text,
    Atif,
}

pub fn show(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let StoredRun { status, journal } = StoredRun::find(context, args.run.as_deref(), |_| true)?;
    if args.format == ShowFormat::Atif {
        let json =
            serde_json::to_string_pretty(&journal.trajectory()?).map_err(CommandError::new)?;
        return terminal.document(&json).map(|()| exit::SUCCESS);
    }
    if !args.patch {
        return terminal.status(status).map(|()| exit::SUCCESS);
    }
    let (receipt, run) = (Path::new(&status.receipt), &status.run);
    let path = ReceiptFolder::patch_in(receipt);
    if !path.exists() || !ReceiptFolder::is_free_for(receipt, run) {
        let hint =
            "A run stores its patch when it ends or stops. One that was killed must be resumed.";
        return Err(CommandError::usage(
            format!("{} holds no patch of run {run}", status.receipt),
            hint,
        ));
    }
    terminal.patch(&path, &fs::read(&path).map_err(CommandError::at(&path))?)?;
    Ok(exit::SUCCESS)
}
