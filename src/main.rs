//! The `proofmark` binary. It parses flags, calls a library and shows the result.
//!
//! - `cli` lists the commands, and `commands/` has a file for each.
//! - `runs/` finds, prepares and resumes `solve` runs, which several commands do.
//! - `terminal/` writes all output, as text or as JSON.
//!
//! Config, trust and the flags that commands share are in the `proofmark-app` crate.

mod cli;
mod commands;
mod runs;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use proofmark_app::settings::keys;
use proofmark_app::{CommandError, debug_log, exit};

use crate::cli::Cli;
use crate::commands::bench::BenchCommandError;
use crate::terminal::Terminal;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let is_called_as = |role| arguments.first().is_some_and(|it| it == role);
    let (terminal, ended) = if is_called_as(proofmark_exec::SERVE_ARGUMENT) {
        let served = proofmark_exec::serve().map(|()| exit::SUCCESS);
        (Terminal::new(false), served.map_err(CommandError::new))
    } else if is_called_as(proofmark_gate::SHIM_ARGUMENT) {
        let status = proofmark_gate::run_shim(&arguments[1..], &mut std::io::stdout());
        (Terminal::new(false), status.map_err(CommandError::new))
    } else if is_called_as(proofmark_bench::CONTAINER_INIT_ARGUMENT) {
        let result = proofmark_bench::run_container_init().map(|()| exit::SUCCESS);
        (Terminal::new(false), result.map_err(|error| BenchCommandError::from(error).into()))
    } else if is_called_as(proofmark_bench::IDENTIFY_ARGUMENT) {
        let terminal = Terminal::new(true);
        let result = terminal.result(&commands::bench::source(), "").map(|()| exit::SUCCESS);
        (terminal, result)
    } else {
        keys::learn_variables();
        let cli = Cli::parse();
        let terminal = Terminal::new(cli.json).with_format(cli.format());
        debug_log::start(&terminal);
        let ended = cli.run(&terminal);
        (terminal, ended)
    };
    ExitCode::from(ended.unwrap_or_else(|error| {
        let error = error.or_interrupted();
        tracing::debug!(exit = error.exit, error = error.message, "stopped by an error");
        terminal.show_error(&error);
        error.exit
    }))
}
