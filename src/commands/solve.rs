use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use proofmark_gate::RunId;
use proofmark_secrets::redact;
use proofmark_solve::{Destination, Journal, Start};

use super::resume::Changes;
use crate::casting::RoleFlags;
use crate::cli::Command;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::flags::{GateFlags, ModelFlags, PermissionFlags};
use crate::input;
use crate::issue::Issue;
use crate::sitting::Sitting;
use crate::terminal::Terminal;
use crate::tmux::Tmux;

#[derive(clap::Args)]
pub struct Args {
    /// What to do, in your own words, or a GitHub issue's address [default: what is piped in]
    task: Option<String>,
    /// Read the task from a file, or from stdin if it is -
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    task_file: Option<PathBuf>,
    /// Have scouts list the task's requirements, and a verifier hold the patch to each
    #[arg(long)]
    team: bool,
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

/// `arguments` are what `args` were parsed from. A resumed run parses them again.
pub fn solve(context: &Context, args: Args, arguments: Vec<String>) -> Result<u8> {
    let (task, run) = (args.task(context.terminal)?, RunId::generate());
    let (team, branch, flags) = (args.team, args.branch.clone(), args.gate.clone());
    let typed_task = args.task.clone();
    let tmux = args.tmux.then(|| Tmux::find(&run)).transpose()?;
    let mut sitting = Sitting::prepare(context, args, None, Err)?;
    branch.iter().try_for_each(|name| sitting.repository.check_new_branch(name))?;

    let receipt = context.receipt(&mut sitting.repository, &flags, &run)?;
    let redacted =
        |word: String| if Some(&word) == typed_task.as_ref() { redact(&word).into() } else { word };
    let (task, arguments) = (redact(&task).into(), arguments.into_iter().map(redacted).collect());
    let mut start = Start::new(run, task, &sitting.repository, sitting.snapshot.tree.clone());
    (start.team, start.receipt, start.arguments) = (team, receipt.path().into(), arguments);
    let journal = Journal::create(&context.journals(), &start)?;
    match tmux {
        Some(tmux) => tmux.take_over(context, journal),
        None => sitting.begin(journal, receipt),
    }
}

impl Args {
    pub fn of(arguments: &[String]) -> Result<Self> {
        match Command::of(arguments)? {
            Some(Command::Solve(args)) => Ok(*args),
            _ => Err(Failure::new("the run's journal does not hold a `solve` command")),
        }
    }

    pub fn amended(self, changes: Changes) -> Self {
        Self {
            max_rounds: changes.max_rounds.or(self.max_rounds),
            roles: self.roles.amended(changes.roles),
            model: self.model.amended(changes.model),
            ..self
        }
    }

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
        let task = input::words(&given).ok_or_else(|| {
            let hint = "Say what to do, as in `proofmark solve \"Fix the rounding in total()\"`, \
                        pipe it in, or use --task-file.";
            Failure::usage("the task is empty", hint)
        })?;
        let Some(issue) = Issue::at(&task)? else { return Ok(task) };
        terminal.note("issue", &issue.title);
        Ok(issue.task())
    }
}
