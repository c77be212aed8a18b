//! The command line: flags and config in, events and a result out.

mod cli;
mod commands;
mod config;
mod context;
mod exit;
mod failure;
mod flags;
mod input;
mod record;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::failure::Failure;
use crate::terminal::Terminal;

fn main() -> ExitCode {
    let is_sandbox =
        std::env::args_os().nth(1).is_some_and(|it| it == proofmark_exec::SERVE_ARGUMENT);
    let (terminal, ended) = if is_sandbox {
        let served = proofmark_exec::serve().map(|()| exit::SUCCESS);
        (Terminal::new(false), served.map_err(Failure::new))
    } else {
        let cli = Cli::parse();
        let terminal = Terminal::new(cli.json);
        let ended = cli.run(&terminal);
        (terminal, ended)
    };
    ExitCode::from(ended.unwrap_or_else(|failure| {
        // Whatever broke once a signal had come, the signal is the cause.
        let failure = signals::received().map_or(failure, Failure::interrupted);
        terminal.failure(&failure);
        failure.exit
    }))
}
