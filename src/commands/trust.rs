use proofmark_gate::config::FILE;
use proofmark_gate::report::visible;

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::record::Record;
use crate::trust::Trust;
use crate::{exit, input};

#[derive(clap::Args)]
pub struct Args {
    /// Stop trusting this project
    #[arg(long)]
    revoke: bool,
}

pub fn trust(context: &Context, args: Args) -> Result<u8> {
    let root = context.project_root()?;
    let path = root.join(FILE);
    // A file that is broken or gone can still be revoked.
    let content = if args.revoke { Vec::new() } else { input::optional_file(&path)? };
    let trust = Trust::new(&context.folders.state, &root, &content)?;
    let words = if args.revoke {
        trust.revoke()?;
        format!("This project's {FILE} can now only name checks and tighten your settings.")
    } else if trust.settings.is_empty() {
        let problem = format!("{} sets nothing that needs trust", path.display());
        return Err(Failure::usage(problem, "Checks under [gate] count without it."));
    } else {
        trust.grant()?;
        format!(
            "These settings in {FILE} now override your own:\n\n  {}\n\n\
             An edit to them ends the trust, and so does `proofmark trust --revoke`.",
            visible(trust.settings.to_string().trim()).replace('\n', "\n  ")
        )
    };
    let record = Record::Trust { path: path.display().to_string(), trusted: !args.revoke };
    context.terminal.result(&record, &words)?;
    Ok(exit::SUCCESS)
}
