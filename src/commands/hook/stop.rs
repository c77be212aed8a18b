//! The prompt hook, which notes the tree when another agent's turn begins, and the stop hook, which
//! judges the turn's changes.

use std::io;
use std::path::PathBuf;

use proofmark_app::display::summary::how_to_resume;
use proofmark_app::flags::{GateFlags, VerifierFlags};
use proofmark_app::gate_run::GateRun;
use proofmark_app::review_run::{ReviewOutcome, ReviewTask};
use proofmark_app::run_setup::fail_when_needed;
use proofmark_app::settings::sandbox;
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_gate::Receipt;
use proofmark_repo::Repository;
use proofmark_solve::{RepairDecision, RoundOutcome, StopCause, reason_to_give_up};
use serde::Deserialize;

use super::response::HookResponse;
use super::state::{HookState, HookStateFile, JudgedTree};
use crate::commands::gate;
use crate::commands::review::TerminalReview;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// How often in a row the agent is sent back before a rejection stands
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    /// Once the gate accepts, have a verifier hold the change to the user's prompt
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

/// What the agent writes to a hook's stdin.
#[derive(Deserialize)]
struct HookInput {
    session_id: String,
    cwd: PathBuf,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
}

pub fn prompt(terminal: &Terminal) -> Result<u8> {
    serve(terminal, |context, input, file| {
        let repository = context.repository()?;
        // This learns the project's secrets, so that none is stored with the prompt.
        sandbox::policy(&context, &context.user_config, repository.root(), None)?;
        file.write(&HookState::after(file.read()?, &repository, input.prompt.as_deref())?)?;
        Ok(HookResponse::default())
    })
}

pub fn stop(terminal: &Terminal, args: &Args) -> Result<u8> {
    serve(terminal, |context, input, file| {
        let mut state = match file.read()? {
            Some(state) => state,
            // The hooks were installed in the middle of this turn.
            None => {
                context.repository().and_then(|it| HookState::starting_at(&it, it.base(None)?))?
            }
        };
        // The agent may have changed folder. Follow it only into a worktree that is new in this
        // turn.
        if let Some(elsewhere) = context.repository_if_any()?
            && let Some(moved) = state.moved_to(&elsewhere)?
        {
            state = moved;
        }
        let context = Context { cwd: state.root.clone(), ..context };
        let response = conclude(&context, terminal, input, args, &mut state);
        // Save before responding: if the retry count cannot be saved, no retry may be requested.
        file.write(&state)?;
        response
    })
}

/// Reads the hook's input, runs `act` and prints the response. An error also becomes a response
/// with exit 0, because an agent treats exit 2 as a block, and would retry without limit.
fn serve(
    terminal: &Terminal,
    act: impl FnOnce(Context, &HookInput, &HookStateFile) -> Result<HookResponse>,
) -> Result<u8> {
    let result = read_input().and_then(|input| {
        // An agent that fills a role in `solve` is judged by that run's gate instead.
        if std::env::var_os("PROOFMARK_ROLE").is_some() {
            return Ok(HookResponse::default());
        }
        let context = Context { cwd: input.cwd.clone(), ..Context::load(terminal)? };
        let file = HookStateFile::new(&context, &input.session_id);
        act(context, &input, &file)
    });
    let response = result.unwrap_or_else(|error| HookResponse::not_judged(&error.or_interrupted()));
    terminal.result(&response, &serde_json::to_string(&response).map_err(CommandError::new)?)?;
    Ok(exit::SUCCESS)
}

fn read_input() -> Result<HookInput> {
    serde_json::from_reader(io::stdin().lock()).map_err(|error| {
        let hint = "An agent runs this command. Set it up with `proofmark init --hook`.";
        CommandError::usage(format!("stdin is not a hook's JSON: {error}"), hint)
    })
}

fn conclude(
    context: &Context,
    terminal: &Terminal,
    input: &HookInput,
    args: &Args,
    state: &mut HookState,
) -> Result<HookResponse> {
    let mut repository = gate::repository(context, &args.gate)?;
    let (tree, head) = (repository.working_tree()?, repository.head_tree()?);
    tracing::debug!(base = %state.base, %tree, retries = state.retries, "the stop hook was called");
    state.baseline.iter_mut().for_each(|it| it.note_stop(head.clone()));
    if tree == state.base {
        state.end_clear(tree);
        return Ok(HookResponse::default());
    }
    let known_rejection = state.rejection.clone().filter(|it| it.verdict.tree == tree);
    let known_rejection = known_rejection.map(JudgedTree::with_later_waivers);
    let is_unchanged =
        known_rejection.iter().any(|it| !it.verdict.is_accepted()) && state.retries > 0;
    let judged = match known_rejection {
        Some(known) => known,
        None => judge(context, terminal, &mut repository, state, args)
            .inspect_err(|_| state.end_unproved(tree, head.clone()))?,
    };
    let tree = judged.verdict.tree.clone();
    let round = RoundOutcome {
        is_accepted: judged.verdict.is_accepted(),
        gave_up: input.last_assistant_message.as_deref().and_then(reason_to_give_up).is_some(),
        is_unchanged,
        rounds_left: args.retries.saturating_sub(state.retries),
        ..RoundOutcome::default()
    };
    state.rejection = Some(judged.clone());
    let why_it_stands = match round.decide() {
        RepairDecision::Accept | RepairDecision::ShowWarnings => {
            state.end_clear(tree);
            return Ok(HookResponse::accepted(&judged));
        }
        RepairDecision::Stop(StopCause::GaveUp) if round.is_accepted => {
            state.end_clear(tree);
            return Ok(HookResponse::accepted_but_unfinished(&judged));
        }
        // The agent changed nothing in this turn, so it may only have been asked a question.
        _ if tree == state.settled => "It is from before your last prompt.",
        RepairDecision::Repair => {
            state.retries += 1;
            return Ok(HookResponse::sent_back(&judged, state.retries, args.retries));
        }
        RepairDecision::Stop(StopCause::GaveUp) => "The agent says that it cannot mend this.",
        RepairDecision::Stop(StopCause::NoProgress) => {
            "The agent was sent back, and changed nothing."
        }
        RepairDecision::Stop(StopCause::OutOfRounds) => "No retry is left.",
    };
    tracing::debug!(why_it_stands, "the agent is not sent back");
    state.end_unproved(tree, head);
    Ok(HookResponse::rejected(&judged, why_it_stands))
}

fn judge(
    context: &Context,
    terminal: &Terminal,
    repository: &mut Repository,
    state: &HookState,
    args: &Args,
) -> Result<JudgedTree> {
    let snapshot = repository.snapshot()?;
    let candidate = snapshot.tree.clone();
    let earlier = state.baseline.as_ref().map(|it| it.tree.clone());
    let gate_run = GateRun {
        snapshot,
        base: state.base.clone(),
        base_time: state.base_time,
        candidate,
        earlier,
    };
    if !args.review {
        if args.verifier != VerifierFlags::default() {
            terminal.warn("The flags for a model do nothing without --review.");
        }
        let (judgement, receipt) =
            gate::judge(context, terminal, &gate_run, repository, &args.gate)?;
        return Ok(JudgedTree { verdict: judgement.verdict, receipt });
    }
    let rejected = state.rejection.as_ref().and_then(|it| Receipt::open(&it.receipt).ok());
    let review = TerminalReview {
        change: gate_run,
        task: ReviewTask::from_prompts(&state.prompts),
        earlier: rejected.map(|it| it.judgement),
        gate: &args.gate,
        verifier: &args.verifier,
    };
    // The gate can still reject a change if the verifier is not set up.
    match review.run(context, terminal, repository, fail_when_needed)?.0 {
        ReviewOutcome::Judged { judgement, receipt } => {
            Ok(JudgedTree { verdict: judgement.verdict, receipt })
        }
        ReviewOutcome::Limit { limit, run } => {
            Err(CommandError::new(format!("the {limit} ended the review"))
                .and_hint(how_to_resume(&run)))
        }
    }
}
