//! `proofmark verify`: checks a receipt against the working tree, and can rerun its commands.

use std::path::PathBuf;

use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::FormatFlag;
use proofmark_app::settings::{project_config, sandbox};
use proofmark_app::{Context, Result, exit, signals};
use proofmark_gate::{Judgement, Receipt, Verdict};
use proofmark_repo::{Isolation, Repository, TreeId, Workspaces};
use proofmark_solve::{Event, RunEvent};

use crate::terminal::Terminal;

#[derive(clap::Args, Default)]
pub struct Args {
    /// The receipt's folder
    #[arg(value_name = "DIR")]
    pub receipt: PathBuf,
    /// Run the receipt's commands again, in the sandbox, and give that verdict
    #[arg(long)]
    pub rerun: bool,
    /// Rerun in the working tree itself, and restore it afterwards. For containers and CI
    #[arg(long, requires = "rerun")]
    pub in_place: bool,
    /// Refuse the receipt unless one of these SSH keys signed it
    #[arg(long, value_name = "FILE")]
    pub allowed_signers: Option<PathBuf>,
    #[command(flatten)]
    pub output: FormatFlag,
}

pub fn verify(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let folder = context.cwd.join(&args.receipt);
    let receipt = Receipt::open(&folder)?;
    let signer = args.allowed_signers.as_deref().map(|list| receipt.signer(list)).transpose()?;
    let mut repository = context.repository()?;
    repository.exclude_from_snapshots(&folder);
    let tree = repository.working_tree()?;

    let reran = args.rerun && tree == receipt.judgement.verdict.tree;
    let (mut judgement, current) = if reran {
        let isolation = args.in_place.then_some(Isolation::InPlace);
        (rerun(context, terminal, &receipt, &repository, isolation)?, repository.working_tree()?)
    } else {
        let Receipt { mut judgement, today, .. } = receipt;
        let note = today.map(|today| other_rules(&judgement.verdict, &today));
        judgement.verdict.notes.splice(..0, note);
        (judgement, tree)
    };
    let differing = differing_files(&repository, &judgement, &current);
    judgement.verdict = judgement.verdict.applied_to(&current, &differing);
    let origin = VerdictOrigin::Verify { signer: signer.as_deref(), reran };
    terminal.verdict(&judgement, &folder, origin)?;
    Ok(exit::for_verdict(&judgement.verdict))
}

fn other_rules(stored: &Verdict, today: &Verdict) -> String {
    format!(
        "This verdict is from version {} of the rules. Today's rules would judge its evidence \
         differently: {}, {}. Use --rerun to judge the change by them.",
        stored.rules_version,
        if today.is_accepted() { "accepted" } else { "rejected" },
        today.reason
    )
}

/// Lists the files that differ from the judged tree. The list is empty if this clone has neither
/// that tree nor its base.
fn differing_files(
    repository: &Repository,
    judgement: &Judgement,
    current: &TreeId,
) -> Vec<String> {
    let (store, verdict) = (repository.store(), &judgement.verdict);
    let changes = store
        .changes(&verdict.tree, current)
        .or_else(|_| store.changes(&store.apply(&verdict.base_tree, &judgement.patch)?, current));
    changes.unwrap_or_default().iter().map(|it| it.path.display().to_string()).collect()
}

fn rerun(
    context: &Context,
    terminal: &Terminal,
    receipt: &Receipt,
    repository: &Repository,
    isolation: Option<Isolation>,
) -> Result<Judgement> {
    let host = sandbox::probe(
        context,
        &project_config::load(context, repository.root())?,
        repository.root(),
        None,
    )?;
    let cancel = signals::listen();
    let Judgement { evidence, verdict: recorded, .. } = &receipt.judgement;
    terminal.rerun_started(evidence, host.sandbox_kind());

    let workspaces = Workspaces::new(repository, &host, isolation, &repository.snapshot()?)?;
    let judged = receipt.rerun(&workspaces, cancel, &|event| terminal.event(&Event::Gate(event)));
    for patch in workspaces.close()? {
        terminal.event(&Event::Run(RunEvent::EditsRescued { patch: patch.display().to_string() }));
    }

    let judgement = judged?;
    if judgement.verdict.reason != recorded.reason {
        terminal.warn(&format!("The receipt records another result: {}.", recorded.reason));
    }
    Ok(judgement)
}
