//! `proofmark hook`: runs the gate as a hook of Claude Code, Codex or git.

mod install;
mod response;
mod settings;
mod state;
mod stop;

use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::GateRun;
use proofmark_app::{Context, Result, exit};

use crate::commands::gate;
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;
pub use install::install;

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
        Command::PreCommit(flags) => pre_commit(&Context::load(terminal)?, terminal, &flags),
    }
}

fn pre_commit(context: &Context, terminal: &Terminal, flags: &GateFlags) -> Result<u8> {
    let mut repository = gate::repository(context, flags)?;
    let (base, base_time) = repository.base(None)?;
    let candidate = gate::staged_tree(context, &repository)?;
    // A commit that only rewords a message is fine, so it is not rejected as an empty patch.
    if candidate == base {
        terminal.result(&JsonLine::NothingStaged, "Nothing is staged, so nothing is judged.")?;
        return Ok(exit::SUCCESS);
    }
    let gate_run =
        GateRun { snapshot: repository.snapshot()?, base, base_time, candidate, earlier: None };
    let (judgement, receipt) = gate::judge(context, terminal, &gate_run, &mut repository, flags)?;
    terminal.verdict(&judgement, &receipt, VerdictOrigin::Gate)?;
    Ok(exit::for_verdict(&judgement.verdict))
}
