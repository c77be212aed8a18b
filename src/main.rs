//! The command line: flags and config in, events and a result out.

mod acp;
mod case;
mod casting;
mod claude_rules;
mod cli;
mod commands;
mod config;
mod context;
mod conversations;
mod dialogue;
mod exit;
mod extensions;
mod failure;
mod flags;
mod housekeeping;
mod input;
mod issue;
mod keys;
mod record;
mod runs;
mod sandbox;
mod saving;
mod screen;
mod signals;
mod sitting;
mod terminal;
mod test_baseline;
mod tmux;
mod trust;
mod undo;
mod workbench;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::failure::Failure;
use crate::terminal::Terminal;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let is_called_as = |role| arguments.first().is_some_and(|it| it == role);
    let (terminal, ended) = if is_called_as(proofmark_exec::SERVE_ARGUMENT) {
        let served = proofmark_exec::serve().map(|()| exit::SUCCESS);
        (Terminal::new(false), served.map_err(Failure::new))
    } else if is_called_as(proofmark_gate::SHIM_ARGUMENT) {
        let status = proofmark_gate::stand_in(&arguments[1..], &mut std::io::stdout());
        (Terminal::new(false), status.map_err(Failure::new))
    } else if is_called_as(proofmark_bench::ATTEND_ARGUMENT) {
        let attended = proofmark_bench::attend().map(|()| exit::SUCCESS);
        (Terminal::new(false), attended.map_err(Failure::from))
    } else if is_called_as(proofmark_bench::IDENTIFY_ARGUMENT) {
        let terminal = Terminal::new(true);
        let said = terminal.result(&commands::bench::source(), "").map(|()| exit::SUCCESS);
        (terminal, said)
    } else {
        keys::learn_variables();
        let cli = Cli::parse();
        let terminal = Terminal::new(cli.json).with_format(cli.format());
        let ended = cli.run(&terminal);
        (terminal, ended)
    };
    ExitCode::from(ended.unwrap_or_else(|failure| {
        let failure = failure.or_interrupted().with_storage_hint();
        terminal.failure(&failure);
        failure.exit
    }))
}
