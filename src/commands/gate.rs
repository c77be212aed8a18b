use std::path::{Path, PathBuf};

use proofmark_gate::config::FILE;
use proofmark_gate::{Gate, Plan, Proof, RunId};
use proofmark_repo::Workspaces;
use proofmark_solve::{Event, Progress};

use crate::config::Config;
use crate::context::Context;
use crate::failure::Result;
use crate::flags::GateFlags;
use crate::terminal::Occasion;
use crate::{exit, input, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Judge all that was done since HEAD's history left this branch or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Judge the base with this patch, and not the working tree. - is stdin
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    #[command(flatten)]
    pub gate: GateFlags,
}

pub fn gate(context: &Context, args: Args) -> Result<u8> {
    let patch = args.patch.as_deref().map(input::patch).transpose()?;
    let mut repository = context.repository()?;
    let key = args.gate.signing_key(&repository)?;
    args.gate.out.iter().for_each(|out| repository.leave_out(&context.here.join(out)));
    let snapshot = repository.snapshot()?;
    let (base, base_time) = repository.base(args.base.as_deref())?;
    let candidate = match patch {
        Some(patch) => repository.store().apply(&base, &patch)?,
        None => snapshot.tree.clone(),
    };

    // A change cannot set the terms of its own exam, but a typo in it is still worth an error.
    Config::read(&repository.root().join(FILE))?;
    let project = repository.store().read(&base, Path::new(FILE))?;
    let config = context.config_with(repository.root(), &project.unwrap_or_default())?;
    let options = args.gate.options(&config);
    let plan = Plan::new(&repository, &base, Some(&candidate), &options, Proof::Optional)?;
    let host = context.host(&config, key.as_ref())?;

    let (run, cancel, terminal) = (RunId::generate(), signals::listen(), context.terminal);
    let receipt = context.receipt(&mut repository, args.gate.out.as_deref(), &run)?;
    let receipt = receipt.signed_with(key);
    let workspaces = Workspaces::new(&repository, &host, args.gate.isolation(), &snapshot)?;
    terminal.started(&run, &plan.checks, receipt.path(), None);
    let emit = |event: Event| {
        receipt.record(&event);
        terminal.event(&event);
    };
    let gate = Gate::new(&workspaces, run, plan, base, base_time);
    let judged = gate.judge(&candidate, cancel, &|event| emit(Event::Gate(event)));
    for patch in workspaces.close()? {
        emit(Event::Run(Progress::EditsRescued { patch: patch.display().to_string() }));
    }

    let judgement = judged?;
    receipt.seal(&judgement)?;
    if args.patch.is_none() && repository.working_tree()? != candidate {
        terminal
            .warn("The working tree changed meanwhile. This verdict is for the tree as it was.");
    }
    terminal.verdict(&judgement, receipt.path(), Occasion::Gate)?;
    Ok(exit::of(&judgement.verdict))
}
