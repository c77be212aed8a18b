//! `proofmark gate`: judges a change with no model. The hooks use its functions too.

use std::path::PathBuf;

use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::{GateObserver, GateRun};
use proofmark_app::{Context, Result, exit, input, signals};
use proofmark_gate::Judgement;
use proofmark_repo::{Repository, TreeId};

use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Judge all that was done since HEAD's history left this branch or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Judge the base with this patch, and not the working tree. - is stdin
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Judge what is staged, and not the working tree
    #[arg(long, conflicts_with = "patch")]
    staged: bool,
    #[command(flatten)]
    pub gate: GateFlags,
}

pub fn gate(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let patch = args.patch.as_deref().map(input::patch).transpose()?;
    let mut repository = repository(context, &args.gate)?;
    let snapshot = repository.snapshot()?;
    let (base, base_time) = repository.base(args.base.as_deref())?;
    let candidate = match patch {
        Some(patch) => repository.store().apply(&base, &patch)?,
        None if args.staged => staged_tree(context, &repository)?,
        None => snapshot.tree.clone(),
    };

    let gate_run = GateRun { snapshot, base, base_time, candidate, earlier: None };
    let (judgement, receipt) = judge(context, terminal, &gate_run, &mut repository, &args.gate)?;
    if args.patch.is_none() && !args.staged && repository.working_tree()? != gate_run.candidate {
        terminal
            .warn("The working tree changed meanwhile. This verdict is for the tree as it was.");
    }
    terminal.verdict(&judgement, &receipt, VerdictOrigin::Gate)?;
    Ok(exit::for_verdict(&judgement.verdict))
}

/// Runs the gate with its progress on the terminal. Returns the result and the receipt's folder.
pub fn judge(
    context: &Context,
    terminal: &Terminal,
    gate_run: &GateRun,
    repository: &mut Repository,
    flags: &GateFlags,
) -> Result<(Judgement, PathBuf)> {
    let observer = GateObserver {
        started: &|run, plan, receipt| terminal.started(run, &plan.checks, receipt, None),
        events: &|event| terminal.event(event),
        cancel: signals::listen(),
    };
    gate_run.judge(context, repository, flags, observer)
}

/// The repository, with an earlier receipt at `--out` kept out of its snapshots.
pub fn repository(context: &Context, flags: &GateFlags) -> Result<Repository> {
    let mut repository = context.repository()?;
    flags.out.iter().for_each(|out| repository.exclude_from_snapshots(&context.cwd.join(out)));
    Ok(repository)
}

pub fn staged_tree(context: &Context, repository: &Repository) -> Result<TreeId> {
    let index = std::env::var_os("GIT_INDEX_FILE").filter(|path| !path.is_empty());
    let index = index.map(|path| context.cwd.join(path));
    Ok(repository.staged_tree(index.as_deref())?)
}
