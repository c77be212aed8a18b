use proofmark_app::flags::{ModelFlags, PermissionFlags};
use proofmark_app::{Failure, Result, exit, signals};
use proofmark_interactive::acp::Service;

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
    Service::new(&terminal, args.model, args.permissions).serve();
    signals::received().map_or(Ok(exit::SUCCESS), |_| Err(Failure::new("interrupted")))
}
