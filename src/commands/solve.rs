use std::path::PathBuf;

use proofmark_gate::{Plan, Proof, RunId};
use proofmark_repo::Isolation;
use proofmark_solve::{Destination, Outcome, Request, Solver};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::flags::{GateFlags, ModelFlags, PermissionFlags};
use crate::terminal::Occasion;
use crate::{exit, input, signals};

#[derive(clap::Args, Default)]
pub struct Args {
    /// What to do, in your own words
    pub task: Option<String>,
    /// Read the task from a file, or from stdin if it is -
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    pub task_file: Option<PathBuf>,
    /// Commit an accepted patch on this new branch, and leave the working tree alone
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Only store an accepted patch in its receipt
    #[arg(long, conflicts_with = "branch")]
    pub no_apply: bool,
    /// How often the gate may judge the agent's work [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
}

pub fn solve(context: &Context, args: Args) -> Result<u8> {
    let task = args.task()?;
    let mut repository = context.repository()?;
    let config = context.config_in(repository.root())?;
    let (client, budget) = args.model.resolve(&config)?;
    args.branch.iter().try_for_each(|name| repository.check_new_branch(name))?;

    let key = args.gate.signing_key(&repository)?;
    args.gate.out.iter().for_each(|out| repository.leave_out(&context.here.join(out)));
    let snapshot = repository.snapshot()?;
    let options = args.gate.options(&config);
    let plan = Plan::new(&repository, &snapshot.tree, None, &options, Proof::Required)?;
    let host = context.host(&config, key.as_ref())?;

    let mut request = Request::new(RunId::generate(), task, snapshot, plan);
    request.isolation = args.gate.isolation();
    request.agent = context.agent(&config, args.model.persona.as_deref())?;
    request.agent.permissions = args.permissions.resolve(&config);
    request.conversations = Some(context.conversations());
    request.destination = args.destination();
    let max_rounds = args.max_rounds.or(config.limits.max_rounds.map(Into::into));
    request.max_rounds = max_rounds.unwrap_or(request.max_rounds);

    let (cancel, terminal) = (signals::listen(), context.terminal);
    let receipt = context.receipt(&mut repository, args.gate.out.as_deref(), &request.run)?;
    let receipt = receipt.signed_with(key);
    terminal.started(&request.run, &request.plan, receipt.path(), Some(client.name()));
    if request.isolation == Some(Isolation::InPlace) {
        terminal.warn("Until this run ends, any edit in the working tree counts as the agent's.");
    }
    if args.branch.is_some() && request.snapshot.tree != repository.head_tree()? {
        terminal.warn(
            "The branch starts from HEAD, so the patch must also pass without your uncommitted work.",
        );
    }
    let events = |event| terminal.event(&event);
    let solver = Solver::new(&repository, &host, &client, &budget, &receipt, cancel, &events);
    let outcome = match solver.solve(&request) {
        // The model never answered, so there is nothing to look back on.
        Err(error) if budget.steps() <= 1 => {
            receipt.discard_if_empty();
            return Err(error.into());
        }
        outcome => outcome?,
    };
    match outcome {
        Outcome::Judged { judgement, delivery } => {
            let occasion = Occasion::Solve(delivery.as_ref());
            terminal.verdict(&judgement, receipt.path(), occasion)?;
            Ok(exit::of(&judgement.verdict))
        }
        Outcome::Limit { limit, patch } => {
            terminal.limit(
                limit,
                patch.as_deref(),
                None,
                &budget,
                request.agent.permissions.refusals(),
            )?;
            Ok(exit::LIMIT)
        }
    }
}

impl Args {
    fn task(&self) -> Result<String> {
        let given = match &self.task_file {
            Some(path) => input::text_file(path)?,
            None => self.task.clone().unwrap_or_default(),
        };
        input::words(&given).ok_or_else(|| {
            let hint = "Say what to do, as in `proofmark solve \"Fix the rounding in total()\"`, \
                        or use --task-file.";
            Failure::usage("the task is empty", hint)
        })
    }

    fn destination(&self) -> Destination {
        match &self.branch {
            Some(name) => Destination::Branch(name.clone()),
            None if self.no_apply => Destination::Nowhere,
            None => Destination::WorkingTree,
        }
    }
}
