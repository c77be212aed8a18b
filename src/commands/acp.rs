//! `proofmark acp`: serves the interactive agent to an editor.

use proofmark_app::flags::{ModelFlags, PermissionFlags};
use proofmark_app::{CommandError, Result, exit, signals};
use proofmark_interactive::acp::AcpServer;

use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    permissions: PermissionFlags,
}

pub fn acp(args: Args) -> Result<u8> {
    // Stdout carries only the protocol, so `--json` is ignored.
    let terminal = Terminal::new(false);
    AcpServer::new(&terminal, args.model, args.permissions).serve();
    signals::received().map_or(Ok(exit::SUCCESS), |_| Err(CommandError::new("interrupted")))
}
