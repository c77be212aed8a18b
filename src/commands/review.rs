//! `proofmark review`: runs the gate on anyone's change, and then has a verifier hold it to a task.

use std::path::{Path, PathBuf};

use proofmark_agent::Budget;
use proofmark_app::flags::{GateFlags, PermissionFlags, VerifierFlags};
use proofmark_app::gate_run::{GateObserver, GateRun};
use proofmark_app::review_run::{ReviewOutcome, ReviewRun, ReviewTask};
use proofmark_app::run_setup::{OnUnavailable, RunSettings, RunSetup};
use proofmark_app::settings::project_config;
use proofmark_app::{CommandError, Context, Result, exit, input, signals};
use proofmark_gate::review::ReviewBasis;
use proofmark_gate::{Judgement, Receipt};
use proofmark_repo::Repository;

use super::gate::{self, ChangeFlags};
use crate::runs::{self, github_issue::Issue};
use crate::terminal::{Resumable, Terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The address of a GitHub issue or pull request, whose text is the task
    #[arg(conflicts_with_all = ["task", "task_file"])]
    address: Option<String>,
    /// What the change was meant to do [default: the messages of the commits since --base]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Option<String>,
    /// Read the task from a file, or from stdin if it is -
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    task_file: Option<PathBuf>,
    #[command(flatten)]
    change: ChangeFlags,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn review(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let given = args.given_task(terminal)?;
    let patch = args.change.read_patch()?;
    let mut repository = gate::repository(context, &args.gate)?;
    let change = args.change.resolve(context, &repository, patch.as_deref())?;
    let task = match (given, &patch, &args.change.base) {
        (Some(text), ..) => ReviewTask::given(text),
        (None, Some(patch), _) => ReviewTask::from_commit_messages(&mailed_messages(patch)),
        (None, None, Some(base)) => {
            ReviewTask::from_commit_messages(&repository.messages_since(base)?)
        }
        (None, None, None) => ReviewTask::from_commit_messages(&[]),
    };
    match task.basis {
        ReviewBasis::CommitMessages => {
            terminal.note("task", "none was given, so the commit messages are used")
        }
        ReviewBasis::OldBehaviour => terminal
            .note("task", "none, so only broken old behaviour is looked for. Give one with --task"),
        ReviewBasis::Task | ReviewBasis::Off => {}
    }
    // A patch file may be another attempt by someone else, and no repair of the last.
    let earlier = if patch.is_none() { earlier_attempt(context, &change, &task)? } else { None };
    let review =
        TerminalReview { change, task, earlier, gate: &args.gate, verifier: &args.verifier };
    match review.run(context, terminal, &mut repository, Err)? {
        (ReviewOutcome::Judged { judgement, receipt }, _) => {
            args.change.conclude(terminal, &repository, &judgement, &receipt)
        }
        (ReviewOutcome::Limit { limit, run }, budget) => {
            terminal.limit(limit, None, Resumable::Run(run), &budget, Default::default())?;
            Ok(exit::LIMIT)
        }
    }
}

/// The latest review of the same task from the same base, if it left something to carry over: a
/// rejection, or a waiver.
fn earlier_attempt(
    context: &Context,
    change: &GateRun,
    task: &ReviewTask,
) -> Result<Option<Judgement>> {
    let mut reviews = runs::list(context, false)?.into_iter().map(|(_, status)| status);
    let latest = reviews.find_map(|it| {
        let receipt =
            (it.review_only && it.task == task.text).then(|| Receipt::open(it.receipt.as_ref()));
        let judgement = receipt?.ok()?.judgement;
        (judgement.verdict.run == it.run && judgement.verdict.base_tree == change.base)
            .then_some(judgement)
    });
    Ok(latest.filter(|it| it.verdict.findings.iter().any(|it| it.blocking || it.waived)))
}

/// A review whose settings come from the command line, and whose progress goes to the terminal.
pub struct TerminalReview<'a> {
    pub change: GateRun,
    pub task: ReviewTask,
    pub earlier: Option<Judgement>,
    pub gate: &'a GateFlags,
    pub verifier: &'a VerifierFlags,
}

impl TerminalReview<'_> {
    pub fn run(
        self,
        context: &Context,
        terminal: &Terminal,
        repository: &mut Repository,
        on_unavailable: OnUnavailable,
    ) -> Result<(ReviewOutcome, Budget)> {
        let Self { change, task, earlier, gate, verifier } = self;
        let config =
            project_config::for_review(context, repository, [&change.base, &change.candidate])?;
        let plan = change.plan(repository, gate, &config)?;
        let settings = RunSettings::for_review(
            verifier.clone(),
            gate.clone(),
            PermissionFlags::default(),
            &config,
        )?;
        let budget = Budget::new(settings.model.limits(&config));
        let setup = RunSetup::new(context, repository, config, settings, on_unavailable).map_err(
            |error| match verifier.verifier.is_none() && verifier.model.model.is_none() {
                true => error.and_hint(
                    "With a subscription, use --verifier claude or --verifier codex.".into(),
                ),
                false => error,
            },
        )?;
        let backends = setup.backends.clone();
        let observer = GateObserver {
            started: &|run, plan, receipt| {
                terminal.started(run, &plan.checks, receipt, Some(&backends))
            },
            events: &|event| terminal.event(event),
            cancel: signals::listen(),
        };
        let outcome = ReviewRun { change, plan, task, earlier, setup }
            .run(context, repository, &budget, observer)?;
        Ok((outcome, budget))
    }
}

impl Args {
    fn given_task(&self, terminal: &Terminal) -> Result<Option<String>> {
        let stdin = Some(Path::new("-"));
        if self.task_file.as_deref() == stdin && self.change.patch.as_deref() == stdin {
            let problem = "the task and the patch cannot both come from stdin";
            return Err(CommandError::usage(problem, "Put one of them in a file."));
        }
        if let Some(word) = self.address.as_ref().filter(|it| !Issue::is_address(it.trim())) {
            let problem = format!("{word:?} is not the address of a GitHub issue or pull request");
            return Err(CommandError::usage(
                problem,
                "Give a task with --task, or a commit with --base.",
            ));
        }
        let from_file = self.task_file.as_deref().map(input::text_file).transpose()?;
        let Some(given) = from_file.or(self.task.clone()).or(self.address.clone()) else {
            return Ok(None);
        };
        let task = input::normalize(&given).ok_or_else(|| {
            let hint = "Say what the change was meant to do, or leave the task out.";
            CommandError::usage("the task is empty", hint)
        })?;
        Issue::task_from(task, terminal).map(Some)
    }
}

/// The commit messages in a patch that `git format-patch` wrote. A plain diff has none.
fn mailed_messages(patch: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(patch);
    let mails = text.split("\nSubject: ").skip(1).filter(|_| text.starts_with("From "));
    let message = |mail: &str| {
        let message = mail.split_once("\n---\n")?.0;
        let untagged = message.strip_prefix('[').and_then(|it| Some(it.split_once("] ")?.1));
        Some(untagged.unwrap_or(message).to_owned())
    };
    mails.filter_map(message).collect()
}
