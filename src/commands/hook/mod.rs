//! `proofmark hook`: runs the gate as a hook of Claude Code, Codex or git.

mod answer;
mod commit;
mod install;
mod settings;
mod stop;
mod turn;

use proofmark_app::flags::GateFlags;
use proofmark_app::{Context, Result};

use crate::terminal::Terminal;
pub use install::{Peer, install};

#[derive(clap::Subcommand)]
pub enum Command {
    /// An agent's UserPromptSubmit hook: note the tree that its turn begins with
    Prompt,
    /// An agent's Stop hook: judge its turn, and send it back to work if the gate rejects
    Stop(Box<stop::Args>),
    /// Git's pre-commit hook: judge what is staged, and pass a commit that changes no file
    PreCommit(Box<GateFlags>),
}

pub fn hook(terminal: &Terminal, command: Command) -> Result<u8> {
    match command {
        Command::Prompt => stop::prompt(terminal),
        Command::Stop(args) => stop::stop(terminal, &args),
        Command::PreCommit(flags) => {
            commit::pre_commit(&Context::of_user(terminal)?, terminal, &flags)
        }
    }
}
