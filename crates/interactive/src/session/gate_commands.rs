//! `/gate` and `/goal`, which run the gate on the conversation's changes.

use clap::Parser;
use proofmark_agent::{Budget, TurnOutcome, UserQuestion};
use proofmark_app::display::summary::{self, VerdictOrigin};
use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::{GateObserver, GateRun};
use proofmark_app::{CommandError, Result};
use proofmark_gate::{Plan, ProofPolicy, Verdict};
use proofmark_solve::{
    DEFAULT_MAX_ROUNDS, RepairDecision, RoundOutcome, StopCause, reason_to_give_up, repair_message,
    worker_rules,
};

use super::changes::TimedTree;
use super::{LoadedProject, Session, TurnEnd, TurnHandle};

const REPAIR: &str = "Yes";

#[derive(Parser)]
#[command(name = "/gate", no_binary_name = true, disable_help_flag = true)]
struct GateArguments {
    #[command(flatten)]
    flags: GateFlags,
}

/// Which changes the gate judges, and whether they need proof.
#[derive(Clone, Copy, PartialEq)]
enum GateMode {
    /// Judges every change that is not accepted yet. Proof is optional.
    Gate,
    /// Judges the changes made since the goal was set. Proof is required.
    Goal,
}

impl Session<'_> {
    /// Runs `/gate`, which takes the flags of `proofmark gate`. They stay in force, for `/goal`
    /// too, until others are given.
    pub(super) fn gate(&mut self, flags: &str, handle: TurnHandle) -> Result<TurnEnd> {
        if !flags.is_empty() {
            self.gate = parsed(flags)?;
        }
        let Some(verdict) = self.judge(GateMode::Gate, handle)? else { return Ok(TurnEnd::Done) };
        let question = UserQuestion {
            question: "Have the agent repair it, until the gate accepts?".into(),
            choices: vec![REPAIR.into(), "No".into()],
        };
        if verdict.is_accepted() || self.mode.is_planning() {
            return Ok(TurnEnd::Done);
        }
        let advice = match handle.frontend.answer(&question) {
            Some(answer) if answer == REPAIR => String::new(),
            Some(typed) if !question.choices.contains(&typed) => format!("\n\n{typed}"),
            _ => return Ok(TurnEnd::Done),
        };
        let message = repair_message(&verdict) + &advice;
        self.as_one_turn("the repair", handle, |this, budget| {
            this.until_accepted(message, Some(verdict), GateMode::Gate, budget, handle)
        })
    }

    /// Runs `/goal`. With no task, it continues the unfinished goal, or else the conversation's
    /// work.
    pub(super) fn goal(&mut self, task: &str, handle: TurnHandle) -> Result<TurnEnd> {
        if self.mode.is_planning() {
            return Err(CommandError::usage(
                "nothing can be changed while planning",
                "Type /plan first.",
            ));
        }
        if task.is_empty() && self.conversation.is_none() {
            return Err(CommandError::usage("there is no goal yet", "Type the task after /goal."));
        }
        let (earlier, options) = (self.goal.take(), self.gate.options(&self.project.config));
        let changes = self.changes()?;
        let now = changes.repository.working_tree()?;
        let (task, base) = match task {
            "" => ("Finish the work of this conversation.", earlier.or(changes.base_for(&now))),
            task => (task, None),
        };
        let base = base.unwrap_or(TimedTree::now(now));
        let plan =
            Plan::new(&changes.repository, &base.tree, None, &options, ProofPolicy::Required);
        let message = format!("{}\n# Task\n\n{task}", worker_rules(&plan.map_err(with_gate_hint)?));
        self.goal = Some(base);
        self.as_one_turn(task, handle, |this, budget| {
            this.until_accepted(message, None, GateMode::Goal, budget, handle)
        })
    }

    /// Sends the agent back with the gate's findings, for as long as the repair policy says.
    fn until_accepted(
        &mut self,
        mut message: String,
        mut last: Option<Verdict>,
        mode: GateMode,
        budget: &Budget,
        handle: TurnHandle,
    ) -> Result<TurnEnd> {
        let max_rounds = self.project.config.limits.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        let mut rounds_left = max_rounds.get();
        let cause = loop {
            rounds_left -= 1;
            let gave_up = match self.send(&message, budget, handle)? {
                TurnOutcome::Limit(limit) => return Ok(TurnEnd::Limit(limit)),
                TurnOutcome::Finished { answer } => reason_to_give_up(&answer).is_some(),
            };
            let tree = self.changes()?.repository.working_tree()?;
            let is_unchanged = last.as_ref().is_some_and(|verdict| verdict.tree == tree);
            let mut round =
                RoundOutcome { gave_up, is_unchanged, rounds_left, ..RoundOutcome::default() };
            if !gave_up && !is_unchanged {
                let Some(verdict) = self.judge(mode, handle)? else { return Ok(TurnEnd::Done) };
                (round.is_accepted, message) = (verdict.is_accepted(), repair_message(&verdict));
                last = Some(verdict);
            }
            match round.decide() {
                RepairDecision::Repair => {}
                RepairDecision::Stop(cause) => break cause,
                RepairDecision::Accept | RepairDecision::ShowWarnings => return Ok(TurnEnd::Done),
            }
        };
        let why = match cause {
            StopCause::GaveUp => "the agent says that it cannot be done honestly".into(),
            StopCause::NoProgress => "this round changed nothing, so the verdict stands".into(),
            StopCause::OutOfRounds => {
                format!("no round is left of {max_rounds}. Type /goal for more")
            }
        };
        handle.frontend.say(&format!("Not accepted: {why}."));
        Ok(TurnEnd::Done)
    }

    /// Runs the gate and shows the verdict. Returns `None` if there is no change to judge.
    fn judge(&mut self, mode: GateMode, handle: TurnHandle) -> Result<Option<Verdict>> {
        let TurnHandle { frontend, cancel } = handle;
        let snapshot = self.changes()?.repository.snapshot()?;
        let Self {
            project: LoadedProject { context, config, .. }, gate: flags, changes, goal, ..
        } = self;
        let (changes, candidate) =
            (changes.as_mut().expect("it has a snapshot"), snapshot.tree.clone());
        let (base, proof) = match mode {
            GateMode::Gate => (changes.base_for(&candidate), ProofPolicy::Optional),
            GateMode::Goal => (goal.clone(), ProofPolicy::Required),
        };
        let Some(TimedTree { tree: base, time }) = base.filter(|base| base.tree != candidate)
        else {
            frontend.say("Nothing has changed, so there is nothing to judge.");
            return Ok(None);
        };
        let earlier = changes.test_baseline();
        let repository = &mut changes.repository;
        let plan = Plan::new(repository, &base, Some(&candidate), &flags.options(config), proof);
        let gate_run = GateRun { snapshot, base, base_time: time, candidate, earlier };
        let observer =
            GateObserver { started: &|_, _, _| (), events: &|it| frontend.event(it), cancel };
        let (judgement, receipt) = gate_run.judge_by(
            plan.map_err(with_gate_hint)?,
            context,
            config,
            repository,
            flags,
            observer,
        )?;
        frontend.verdict(&summary::verdict(&judgement, &receipt, VerdictOrigin::Gate));
        if repository.working_tree()? != gate_run.candidate {
            frontend
                .say("The working tree changed meanwhile. This verdict is for the tree as it was.");
        }
        if judgement.verdict.is_accepted() {
            changes.note_accepted(&gate_run.base, &gate_run.candidate)?;
            *goal = None;
        }
        Ok(Some(judgement.verdict))
    }
}

fn parsed(flags: &str) -> Result<GateFlags> {
    let hint = "It takes the gate's flags, as in /gate --check \"pytest -q\".";
    let typed =
        shlex::split(flags).ok_or_else(|| CommandError::usage("a quote is not closed", hint))?;
    let GateArguments { flags } = GateArguments::try_parse_from(typed).map_err(|error| {
        let message = error.to_string();
        CommandError::usage(
            message.lines().next().unwrap_or_default().trim_start_matches("error: "),
            hint,
        )
    })?;
    match flags.out {
        Some(_) => {
            Err(CommandError::usage("/gate takes no --out", "Each verdict names its receipt."))
        }
        None => Ok(flags),
    }
}

fn with_gate_hint(error: proofmark_gate::Error) -> CommandError {
    match error {
        proofmark_gate::Error::NoCheck => CommandError::usage(
            error,
            "Name one with /gate --check COMMAND. It then holds for /goal too.",
        ),
        error => error.into(),
    }
}
