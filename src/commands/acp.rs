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
    // Whatever the flags say, stdout is the protocol's alone.
    let terminal = Terminal::new(false);
    AcpServer::new(&terminal, args.model, args.permissions).serve();
    signals::received().map_or(Ok(exit::SUCCESS), |_| Err(CommandError::new("interrupted")))
}
