use std::io::IsTerminal;
use std::path::Path;

use proofmark_agent::{Agent, Outcome};
use proofmark_exec::{Layout, Sandbox};
use proofmark_solve::Event;

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::flags::{ModelFlags, PermissionFlags};
use crate::{exit, input, signals};

#[derive(clap::Args)]
pub struct Args {
    /// What to do. If left out, it is read from stdin
    pub prompt: Option<String>,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let prompt = prompt(args.prompt)?;
    let root = match context.repository_if_any()? {
        Some(repository) => context.recover(&repository).map(|()| repository.root().to_owned())?,
        None => context.here.clone(),
    };
    let config = context.config_in(&root)?;
    let (client, budget) = args.model.resolve(&config)?;
    let host = context.host(&config, None)?;

    let (cancel, terminal, cache) = (signals::listen(), context.terminal, &context.folders.cache);
    let private = tempfile::tempdir_in(cache).map_err(Failure::at(cache))?;
    let mut layout = Layout::new(root, private.path().to_owned());
    layout.cwd = context.here.clone();
    let sandbox = Sandbox::start(&host, &layout)?;
    let mut settings = config.agent();
    settings.permissions = args.permissions.resolve(&config);
    let mut agent = Agent::new(&client, &budget, settings.clone());
    let events = |event| terminal.event(&Event::Agent(event));
    let outcome = agent.send(&prompt, &sandbox, cancel, &events)?;
    let refusals = settings.permissions.refusals();
    match outcome {
        Outcome::Finished { answer } => {
            terminal.answer(answer, &budget, refusals).map(|()| exit::SUCCESS)
        }
        Outcome::Limit(limit) => {
            terminal.limit(limit, None, &budget, refusals).map(|()| exit::LIMIT)
        }
    }
}

fn prompt(given: Option<String>) -> Result<String> {
    let text = match given {
        None if !std::io::stdin().is_terminal() => input::text_file(Path::new("-"))?,
        given => given.unwrap_or_default(),
    };
    let hint = "Say what to do, as in `proofmark run \"Explain how the cache works\"`.";
    input::words(&text).ok_or_else(|| Failure::usage("the prompt is empty", hint))
}
