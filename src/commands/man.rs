//! `proofmark man`: prints or writes the man pages.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use proofmark_app::display::text;
use proofmark_app::{CommandError, Result, exit};

use crate::cli::Cli;
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    /// Write every command's page into this folder, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn man(terminal: &Terminal, args: Args) -> Result<u8> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    match args.out {
        Some(folder) => write_all(terminal, &command, &folder)?,
        None => {
            let mut roff = Vec::new();
            page(&command).render(&mut roff).map_err(CommandError::new)?;
            let text = String::from_utf8_lossy(&roff);
            terminal.result(&JsonLine::Generated { text: text.to_string() }, text.trim_end())?;
        }
    }
    Ok(exit::SUCCESS)
}

fn write_all(terminal: &Terminal, command: &Command, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(CommandError::at(folder))?;
    let (mut paths, mut commands) = (Vec::new(), vec![command]);
    while let Some(command) = commands.pop() {
        let path = page(command).generate_to(folder).map_err(CommandError::at(folder))?;
        paths.push(path.display().to_string());
        commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
    }
    paths.sort();
    let text = format!("Wrote {} pages to {}.", paths.len(), text::path(folder));
    terminal.result(&JsonLine::ManPages { paths }, &text)
}

fn page(command: &Command) -> Man {
    let source = concat!("proofmark ", env!("CARGO_PKG_VERSION"));
    // An empty date would be left out of the title line, and shift the fields after it.
    Man::new(command.clone()).date(" ").source(source).manual("Proofmark Manual")
}
