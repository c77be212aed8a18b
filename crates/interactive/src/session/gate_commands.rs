//! `/gate`, `/review` and `/goal`, which judge the conversation's changes and have them repaired.

use std::time::SystemTime;

use clap::Parser;
use proofmark_agent::{Budget, TurnOutcome, UserQuestion, VisibleMessage};
use proofmark_app::flags::GateFlags;
use proofmark_app::review_run::ReviewTask;
use proofmark_app::{CommandError, Result};
use proofmark_gate::review::ReviewBasis;
use proofmark_gate::{Judgement, Plan, ProofPolicy};
use proofmark_solve::{
    DEFAULT_MAX_ROUNDS, RepairDecision, RoundOutcome, StopCause, WorkerTerms, hand_over_probes,
    reason_to_give_up, repair_message, worker_rules,
};

use super::changes::TimedTree;
use super::judging::{Judged, JudgingMode, with_gate_hint};
use super::{Session, TurnEnd, TurnHandle};

const REPAIR: &str = "Yes";

#[derive(Parser)]
#[command(name = "/gate", no_binary_name = true, disable_help_flag = true)]
struct GateArguments {
    #[command(flatten)]
    flags: GateFlags,
}

impl Session<'_> {
    /// Runs `/gate`, which takes the flags of `proofmark gate`. They stay in force, for `/goal`
    /// too, until others are given.
    pub(super) fn gate(&mut self, flags: &str, handle: TurnHandle) -> Result<TurnEnd> {
        if !flags.is_empty() {
            self.gate = parsed(flags)?;
        }
        self.judge_and_offer_repair(&JudgingMode::Gate, handle)
    }

    /// Runs `/review`. With no task, it uses what the user has asked for since the last accepted
    /// change.
    pub(super) fn review(&mut self, task: &str, handle: TurnHandle) -> Result<TurnEnd> {
        let changes = self.changes()?;
        let base = changes.base_for(&changes.repository.working_tree()?);
        let task = match task {
            "" => self.asked_since(base.map_or(SystemTime::UNIX_EPOCH, |it| it.time)),
            task => ReviewTask::given(task.into()),
        };
        self.judge_and_offer_repair(&JudgingMode::Review(task), handle)
    }

    /// The user's prompts since `moment`. In a resumed conversation, their last message stands in.
    fn asked_since(&self, moment: SystemTime) -> ReviewTask {
        let prompts = self.prompts.iter().filter(|(time, _)| *time >= moment);
        let mut prompts: Vec<_> = prompts.map(|(_, text)| text.clone()).collect();
        if self.prompts.is_empty() {
            let messages = self.conversation.iter().flat_map(|it| it.visible_messages());
            let typed = messages.filter_map(|it| match it {
                VisibleMessage::User(text) => Some(text.to_owned()),
                VisibleMessage::Model(_) => None,
            });
            prompts.extend(typed.last());
        }
        ReviewTask::from_prompts(&prompts)
    }

    fn judge_and_offer_repair(
        &mut self,
        mode: &JudgingMode,
        handle: TurnHandle,
    ) -> Result<TurnEnd> {
        let budget = self.budget();
        let judged = self.judge(mode, None, &budget, handle);
        self.charge(&budget);
        let judgement = match judged? {
            Judged::Verdict(judgement) => *judgement,
            Judged::NoVerdict(end) => return Ok(end),
        };
        let question = UserQuestion {
            question: "Have the agent repair it, until it is accepted?".into(),
            choices: vec![REPAIR.into(), "No".into()],
        };
        if judgement.verdict.is_accepted() || self.mode.is_planning() {
            return Ok(TurnEnd::Done);
        }
        let advice = match handle.frontend.answer(&question) {
            Some(answer) if answer == REPAIR => String::new(),
            Some(typed) if !question.choices.contains(&typed) => format!("\n\n{typed}"),
            _ => return Ok(TurnEnd::Done),
        };
        let message = repair_message(&judgement) + &advice;
        self.as_one_turn("the repair", handle, |this, budget| {
            this.until_accepted(message, Some(judgement), mode, budget, handle)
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
        let (base, held_to) = match (task, earlier) {
            ("", Some(earlier)) => earlier,
            ("", None) => {
                let base = changes.base_for(&now).unwrap_or(TimedTree::now(now));
                let asked = self.asked_since(base.time);
                (base, asked)
            }
            (task, _) => (TimedTree::now(now), ReviewTask::given(task.into())),
        };
        let is_verified = self.project.config.review.basis() != ReviewBasis::Off;
        let held_to =
            if is_verified { held_to } else { ReviewTask { basis: ReviewBasis::Off, ..held_to } };
        let plan = Plan::new(
            &self.changes()?.repository,
            &base.tree,
            None,
            &options,
            ProofPolicy::Required,
        );
        let rules = worker_rules(
            &plan.map_err(with_gate_hint)?,
            WorkerTerms { is_verified, may_appeal: false },
        );
        let label = if task.is_empty() { "Finish the work of this conversation." } else { task };
        self.goal = Some((base.clone(), held_to.clone()));
        self.as_one_turn(label, handle, |this, budget| {
            this.prompts.extend((!task.is_empty()).then(|| (SystemTime::now(), task.into())));
            let message = format!("{rules}\n# Task\n\n{label}");
            this.until_accepted(message, None, &JudgingMode::Goal(base, held_to), budget, handle)
        })
    }

    /// Sends the agent back with the gate's findings, for as long as the repair policy says.
    fn until_accepted(
        &mut self,
        mut message: String,
        mut last: Option<Judgement>,
        mode: &JudgingMode,
        budget: &Budget,
        handle: TurnHandle,
    ) -> Result<TurnEnd> {
        let max_rounds = self.project.config.limits.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        let mut rounds_left = max_rounds.get();
        let cause = loop {
            rounds_left -= 1;
            last.iter().try_for_each(|it| hand_over_probes(it, self.sandbox()))?;
            let gave_up = match self.send(&message, budget, handle)? {
                TurnOutcome::Limit(limit) => return Ok(TurnEnd::Limit(limit)),
                TurnOutcome::Finished { answer } => reason_to_give_up(&answer).is_some(),
            };
            let tree = self.changes()?.repository.working_tree()?;
            let is_unchanged = last.as_ref().is_some_and(|it| it.verdict.tree == tree);
            let mut round =
                RoundOutcome { gave_up, is_unchanged, rounds_left, ..RoundOutcome::default() };
            if !gave_up && !is_unchanged {
                let judgement = match self.judge(mode, last.take(), budget, handle)? {
                    Judged::Verdict(judgement) => *judgement,
                    Judged::NoVerdict(end) => return Ok(end),
                };
                round.is_accepted = judgement.verdict.is_accepted();
                (message, last) = (repair_message(&judgement), Some(judgement));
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
