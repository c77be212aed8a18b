//! `proofmark gate`: judges a change with no model. The hooks use its functions too.

use std::path::{Path, PathBuf};

use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::{GateObserver, GateRun};
use proofmark_app::{Context, Result, exit, input, signals};
use proofmark_gate::Judgement;
use proofmark_repo::{Repository, TreeId};

use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    change: ChangeFlags,
    #[command(flatten)]
    pub gate: GateFlags,
}

// Which change `gate` and `review` judge.
#[derive(clap::Args)]
pub struct ChangeFlags {
    /// Judge all that was done since HEAD's history left this branch or commit
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Judge the base with this patch, and not the working tree. - is stdin
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    /// Judge what is staged, and not the working tree
    #[arg(long, conflicts_with = "patch")]
    staged: bool,
}

impl ChangeFlags {
    pub fn read_patch(&self) -> Result<Option<Vec<u8>>> {
        self.patch.as_deref().map(input::patch).transpose()
    }

    /// Finds the two trees. `patch` is what [`Self::read_patch`] returned.
    pub fn resolve(
        &self,
        context: &Context,
        repository: &Repository,
        patch: Option<&[u8]>,
    ) -> Result<GateRun> {
        let snapshot = repository.snapshot()?;
        let (base, base_time) = repository.base(self.base.as_deref())?;
        let candidate = match patch {
            Some(patch) => repository.store().apply(&base, patch)?,
            None if self.staged => staged_tree(context, repository)?,
            None => snapshot.tree.clone(),
        };
        Ok(GateRun { snapshot, base, base_time, candidate, earlier: None })
    }

    /// Shows the verdict on this change, and returns its exit code.
    pub fn conclude(
        &self,
        terminal: &Terminal,
        repository: &Repository,
        judgement: &Judgement,
        receipt: &Path,
    ) -> Result<u8> {
        let is_of_working_tree = self.patch.is_none() && !self.staged;
        if is_of_working_tree && repository.working_tree()? != judgement.verdict.tree {
            terminal.warn(
                "The working tree changed meanwhile. This verdict is for the tree as it was.",
            );
        }
        terminal.verdict(judgement, receipt, VerdictOrigin::Gate)?;
        Ok(exit::for_verdict(&judgement.verdict))
    }
}

pub fn gate(
    context: &Context,
    terminal: &Terminal,
    Args { change, gate: flags }: Args,
) -> Result<u8> {
    let patch = change.read_patch()?;
    let mut repository = repository(context, &flags)?;
    let gate_run = change.resolve(context, &repository, patch.as_deref())?;
    let (judgement, receipt) = judge(context, terminal, &gate_run, &mut repository, &flags)?;
    change.conclude(terminal, &repository, &judgement, &receipt)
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
