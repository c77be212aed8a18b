//! `proofmark completions`: prints a shell completion script.

use clap::CommandFactory;
use clap_complete::Shell;
use proofmark_app::{Result, exit};

use crate::cli::Cli;
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(terminal: &Terminal, args: Args) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "proofmark", &mut script);
    let text = String::from_utf8_lossy(&script);
    terminal.result(&JsonLine::Generated { text: text.to_string() }, text.trim_end())?;
    Ok(exit::SUCCESS)
}
