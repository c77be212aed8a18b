//! `proofmark solve`: reads the task, and starts a new run.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_app::flags::{GateFlags, ModelFlags, PermissionFlags, RoleFlags};
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Context, Result, input, paths, receipts};
use proofmark_gate::RunId;
use proofmark_gate::review::ReviewBasis;
use proofmark_secrets::redact;
use proofmark_solve::{Destination, Journal, RunStart};

use crate::runs::github_issue::Issue;
use crate::runs::prepared::PreparedRun;
use crate::runs::settings;
use crate::runs::tmux::Tmux;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// What to do, in your own words, or a GitHub issue's address [default: what is piped in]
    task: Option<String>,
    /// Read the task from a file, or from stdin if it is -
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    task_file: Option<PathBuf>,
    /// Have scouts list the task's requirements first, and divide the work among workers
    #[arg(long)]
    team: bool,
    /// End with the gate, and have no verifier hold the patch to the task
    #[arg(long, conflicts_with = "team")]
    no_review: bool,
    /// Leave the run going in tmux, with a pane for each role
    #[arg(long)]
    tmux: bool,
    /// Commit an accepted patch on this new branch, and leave the working tree alone
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Only store an accepted patch in its receipt
    #[arg(long, conflicts_with = "branch")]
    pub no_apply: bool,
    /// How often the gate may judge the work [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    pub roles: RoleFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
}

pub fn solve(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let (task, run) = (args.task(terminal)?, RunId::generate());
    let (team, no_review, branch) = (args.team, args.no_review, args.branch.clone());
    let tmux = args.tmux.then(|| Tmux::find(&run)).transpose()?;
    let settings = |config: &Config| settings::resolve(args, config);
    let mut prepared = PreparedRun::prepare(context, terminal, settings, None, Err)?;
    branch.iter().try_for_each(|name| prepared.repository.check_new_branch(name))?;

    let receipt =
        receipts::create(context, &mut prepared.repository, &prepared.setup.settings.gate, &run)?;
    let review = if no_review { ReviewBasis::Off } else { prepared.setup.config.review.basis() };
    let start = RunStart {
        run,
        began: SystemTime::now(),
        task: redact(&task).into(),
        team,
        review: (!team).then_some(review),
        given: None,
        repository: prepared.repository.root().into(),
        subfolder: prepared.repository.subfolder().into(),
        base: prepared.snapshot.tree.clone(),
        receipt: receipt.path().into(),
    };
    let journal =
        Journal::create(&paths::journals(&context.folders), &start, &prepared.setup.settings)?;
    match tmux {
        Some(tmux) => tmux.take_over(context, terminal, journal),
        None => prepared.begin(journal, receipt),
    }
}

impl Args {
    pub fn destination(&self) -> Destination {
        match &self.branch {
            Some(name) => Destination::Branch(name.clone()),
            None if self.no_apply => Destination::Nowhere,
            None => Destination::WorkingTree,
        }
    }

    fn task(&self, terminal: &Terminal) -> Result<String> {
        let stdin = Path::new("-");
        let given = match (&self.task_file, self.task.as_deref()) {
            (Some(path), _) => input::text_file(path)?,
            (None, None) if io::stdin().is_terminal() => String::new(),
            (None, None | Some("-")) => input::text_file(stdin)?,
            (None, Some(task)) => task.into(),
        };
        let task = input::normalize(&given).ok_or_else(|| {
            let hint = "Say what to do, as in `proofmark solve \"Fix the rounding in total()\"`, \
                        pipe it in, or use --task-file.";
            CommandError::usage("the task is empty", hint)
        })?;
        Issue::task_from(task, terminal)
    }
}
