//! `proofmark chat`, and `proofmark` with no command: the interactive agent.

use proofmark_app::flags::AgentFlags;
use proofmark_app::{CommandError, Context, Result};
use proofmark_interactive::chat;

use crate::terminal::Terminal;

pub fn chat(context: Context, terminal: &Terminal, flags: AgentFlags) -> Result<u8> {
    if !chat::has_terminal() || !terminal.is_interactive() {
        let hint = "For a script or for --json, use `proofmark run PROMPT`.";
        return Err(CommandError::usage("the interactive agent needs a terminal", hint));
    }
    chat::run(context, flags)
}
