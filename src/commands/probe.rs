//! `proofmark probe`: runs the script that shows a defect again, in the sandbox.

use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_app::display::{defects, text};
use proofmark_app::settings::{project_config, sandbox};
use proofmark_app::{CommandError, Context, Result, exit, signals};
use proofmark_gate::{FindingId, Gate, Judgement, Receipt, RunId};
use proofmark_repo::{Isolation, Repository, TreeId, Workspaces};

use crate::runs;
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    /// The defect's id, as its verdict shows it
    finding: FindingId,
    /// The receipt that has it [default: that of this repository's latest run with this finding]
    #[arg(long, value_name = "DIR")]
    receipt: Option<PathBuf>,
    /// Use the working tree itself, and restore it afterwards. For containers and CI
    #[arg(long)]
    in_place: bool,
}

pub fn probe(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let folder = args.receipt.clone().map_or_else(|| latest_receipt(context, &args.finding), Ok)?;
    let Receipt { judgement, .. } = Receipt::open(&context.cwd.join(&folder))?;
    let finding = judgement.verdict.findings.iter().find(|it| it.id == args.finding);
    let script = &finding
        .and_then(|it| judgement.probe_of(it))
        .ok_or_else(|| {
            let problem = format!("{} has no probe for {}", folder.display(), args.finding);
            CommandError::usage(problem, "Use the command that a verdict shows under `run again`.")
        })?
        .script;

    let mut repository = context.repository()?;
    repository.exclude_from_snapshots(&context.cwd.join(&folder));
    let (snapshot, base) = (repository.snapshot()?, &judgement.verdict.base_tree);
    let patched = patched_tree(&repository, &judgement)?;
    let config = project_config::load(context, repository.root())?;
    let host = sandbox::probe(context, &config, repository.root(), None)?;
    terminal.probe_started(&judgement.evidence.plan, script, host.sandbox_kind());

    let workspaces = Workspaces::new(
        &repository,
        &host,
        args.in_place.then_some(Isolation::InPlace),
        &snapshot,
    )?;
    // The earliest possible time makes every ignored file suspect of being built from the candidate.
    let (plan, base_time) = (judgement.evidence.plan.clone(), SystemTime::UNIX_EPOCH);
    let gate = Gate::new(&workspaces, RunId::generate(), plan, base.clone(), base_time);
    let run = |tree| gate.probe_tree(tree, script, signals::listen());
    let has_moved_on = ![base, &patched].contains(&&snapshot.tree);
    let ran = run(&patched)
        .and_then(|it| Ok((it, has_moved_on.then(|| run(&snapshot.tree)).transpose()?)));
    for patch in workspaces.close()? {
        terminal.warn(&format!("Edits that made way are kept in {}.", text::path(&patch)));
    }

    let (probe, now) = ran?;
    let (old, new, working_tree) = (probe.base, probe.candidate, now.map(|it| it.candidate));
    let mut lines =
        [defects::probe_run("old code", &old), defects::probe_run("new code", &new)].concat();
    lines.extend(working_tree.iter().flat_map(|it| defects::probe_run("your tree", it)));
    let passes = working_tree.as_ref().unwrap_or(&new).passed();
    terminal.result(&JsonLine::Probed { old, new, working_tree }, &lines.join("\n"))?;
    Ok(if passes { exit::SUCCESS } else { exit::FAILURE })
}

fn latest_receipt(context: &Context, finding: &FindingId) -> Result<PathBuf> {
    let mut runs = runs::list(context, false)?.into_iter().map(|(_, status)| status);
    let run = runs.find(|run| run.findings.iter().any(|it| it.id == *finding));
    run.map(|it| it.receipt.into()).ok_or_else(|| {
        let problem = format!("no run in this repository has the finding {finding}");
        CommandError::usage(problem, "If it was found elsewhere, name its receipt with --receipt.")
    })
}

/// Rebuilds the judged tree from its base, since this clone may never have had it.
fn patched_tree(
    repository: &Repository,
    Judgement { patch, verdict, .. }: &Judgement,
) -> Result<TreeId> {
    repository.store().apply(&verdict.base_tree, patch).map_err(|_| {
        let problem = "this repository does not have the code that the change started from";
        CommandError::usage(problem, "Fetch the branch that it was compared with.")
    })
}
