//! The prompt hook, which notes the tree when another agent's turn begins, and the stop hook, which
//! judges the turn's changes.

use std::io;
use std::path::PathBuf;

use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::GateRun;
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_repo::Repository;
use proofmark_solve::{RepairDecision, Round, StopCause, reason_to_give_up};
use serde::Deserialize;

use super::answer::HookResponse;
use super::turn::{HookState, HookStateFile, JudgedTree};
use crate::commands::gate;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// How often in a row the agent is sent back before a rejection stands
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    #[command(flatten)]
    gate: GateFlags,
}

/// What the agent writes to a hook's stdin.
#[derive(Deserialize)]
struct HookInput {
    session_id: String,
    cwd: PathBuf,
    last_assistant_message: Option<String>,
}

pub fn prompt(terminal: &Terminal) -> Result<u8> {
    serve(terminal, |context, _, file| {
        file.write(&HookState::after(file.read()?, &context.repository()?)?)?;
        Ok(HookResponse::default())
    })
}

pub fn stop(terminal: &Terminal, args: &Args) -> Result<u8> {
    serve(terminal, |context, call, file| {
        let mut turn = match file.read()? {
            Some(turn) => turn,
            // The hooks were installed in the middle of this turn.
            None => {
                context.repository().and_then(|it| HookState::starting_at(&it, it.base(None)?))?
            }
        };
        // The agent may have changed folder. Follow it only into a worktree that is new in this
        // turn.
        if let Some(elsewhere) = context.repository_if_any()?
            && let Some(moved) = turn.moved_to(&elsewhere)?
        {
            turn = moved;
        }
        let context = Context { here: turn.root.clone(), ..context };
        let answer = conclude(&context, terminal, call, args, &mut turn);
        // Save before responding: if the retry count cannot be saved, no retry may be requested.
        file.write(&turn)?;
        answer
    })
}

/// Reads the hook's input, runs `act` and prints the response. An error also becomes a response
/// with exit 0, because an agent treats exit 2 as a block, and would retry without limit.
fn serve(
    terminal: &Terminal,
    act: impl FnOnce(Context, &HookInput, &HookStateFile) -> Result<HookResponse>,
) -> Result<u8> {
    let answered = read_call().and_then(|call| {
        // An agent that fills a role in `solve` is judged by that run's gate instead.
        if std::env::var_os("PROOFMARK_ROLE").is_some() {
            return Ok(HookResponse::default());
        }
        let context = Context { here: call.cwd.clone(), ..Context::of_user(terminal)? };
        let file = HookStateFile::of(&context, &call.session_id);
        act(context, &call, &file)
    });
    let answer =
        answered.unwrap_or_else(|failure| HookResponse::not_judged(&failure.or_interrupted()));
    terminal.result(&answer, &serde_json::to_string(&answer).map_err(CommandError::new)?)?;
    Ok(exit::SUCCESS)
}

fn read_call() -> Result<HookInput> {
    serde_json::from_reader(io::stdin().lock()).map_err(|error| {
        let hint = "An agent runs this command. Set it up with `proofmark init --hook`.";
        CommandError::usage(format!("stdin is not a hook's JSON: {error}"), hint)
    })
}

fn conclude(
    context: &Context,
    terminal: &Terminal,
    call: &HookInput,
    args: &Args,
    turn: &mut HookState,
) -> Result<HookResponse> {
    let mut repository = gate::repository(context, &args.gate)?;
    let (tree, head) = (repository.working_tree()?, repository.head_tree()?);
    turn.baseline.iter_mut().for_each(|it| it.note_stop(head.clone()));
    if tree == turn.base {
        turn.end_clear(tree);
        return Ok(HookResponse::default());
    }
    let known_rejection = turn.rejection.clone().filter(|it| it.verdict.tree == tree);
    let is_unchanged = known_rejection.is_some() && turn.retries > 0;
    let judged = match known_rejection {
        Some(known) => known,
        None => judge(context, terminal, &mut repository, turn, &args.gate)
            .inspect_err(|_| turn.end_unproved(tree, head.clone()))?,
    };
    let tree = judged.verdict.tree.clone();
    let round = Round {
        is_accepted: judged.verdict.is_accepted(),
        gave_up: call.last_assistant_message.as_deref().and_then(reason_to_give_up).is_some(),
        is_unchanged,
        rounds_left: args.retries.saturating_sub(turn.retries),
        ..Round::default()
    };
    turn.rejection = Some(judged.clone());
    let why_it_stands = match round.decide() {
        RepairDecision::Accept | RepairDecision::ShowWarnings => {
            turn.end_clear(tree);
            return Ok(HookResponse::accepted(&judged));
        }
        // The agent changed nothing in this turn, so it may only have been asked a question.
        _ if tree == turn.settled => "It is from before your last prompt.",
        RepairDecision::Repair => {
            turn.retries += 1;
            return Ok(HookResponse::sent_back(&judged, turn.retries, args.retries));
        }
        RepairDecision::Stop(StopCause::GaveUp) => "The agent says that it cannot mend this.",
        RepairDecision::Stop(StopCause::NoProgress) => {
            "The agent was sent back, and changed nothing."
        }
        RepairDecision::Stop(StopCause::OutOfRounds) => "No retry is left.",
    };
    turn.end_unproved(tree, head);
    Ok(HookResponse::rejected(&judged, why_it_stands))
}

fn judge(
    context: &Context,
    terminal: &Terminal,
    repository: &mut Repository,
    turn: &HookState,
    flags: &GateFlags,
) -> Result<JudgedTree> {
    let snapshot = repository.snapshot()?;
    let candidate = snapshot.tree.clone();
    let earlier = turn.baseline.as_ref().map(|it| it.tree.clone());
    let case = GateRun {
        snapshot,
        base: turn.base.clone(),
        base_time: turn.base_time,
        candidate,
        earlier,
    };
    let (judgement, receipt) = gate::judge(context, terminal, &case, repository, flags)?;
    Ok(JudgedTree { verdict: judgement.verdict, receipt })
}
