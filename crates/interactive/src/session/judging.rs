//! Runs the gate, and a verifier where one is wanted, on a conversation's changes.

use proofmark_agent::Budget;
use proofmark_app::display::summary::{self, VerdictOrigin};
use proofmark_app::flags::VerifierFlags;
use proofmark_app::gate_run::{GateObserver, GateRun};
use proofmark_app::review_run::{ReviewOutcome, ReviewRun, ReviewTask};
use proofmark_app::run_setup::{RunSettings, RunSetup, fail_when_needed};
use proofmark_app::settings::project_config;
use proofmark_app::{CommandError, Context, Result};
use proofmark_gate::{Judgement, Plan, ProofPolicy};

use super::changes::TimedTree;
use super::{LoadedProject, Session, TurnEnd, TurnHandle};

/// Which changes are judged, whether they need proof, and what a verifier holds them to.
pub(super) enum JudgingMode {
    /// Every change that is not accepted yet, by the gate alone. Proof is optional.
    Gate,
    /// The same changes, by the gate and a verifier.
    Review(ReviewTask),
    /// The changes since the tree at which the goal was set. Proof is required.
    Goal(TimedTree, ReviewTask),
}

pub(super) enum Judged {
    Verdict(Box<Judgement>),
    /// There was nothing to judge, or a limit stopped the verifier.
    NoVerdict(TurnEnd),
}

impl Session<'_> {
    /// Judges the changes and shows the verdict. `earlier` is from the previous round, and
    /// `budget` is charged with what a verifier spends.
    pub(super) fn judge(
        &mut self,
        mode: &JudgingMode,
        earlier: Option<Judgement>,
        budget: &Budget,
        TurnHandle { frontend, cancel }: TurnHandle,
    ) -> Result<Judged> {
        let snapshot = self.changes()?.repository.snapshot()?;
        let own_budget = self.budget_within(budget);
        let Self { project: LoadedProject { context, config, .. }, gate: flags, changes, .. } =
            self;
        let (changes, candidate) =
            (changes.as_mut().expect("it has a snapshot"), snapshot.tree.clone());
        let (base, proof, task) = match mode {
            JudgingMode::Gate => (changes.base_for(&candidate), ProofPolicy::Optional, None),
            JudgingMode::Review(task) => {
                (changes.base_for(&candidate), ProofPolicy::Optional, Some(task))
            }
            JudgingMode::Goal(base, task) => {
                (Some(base.clone()), ProofPolicy::Required, Some(task))
            }
        };
        let Some(TimedTree { tree: base, time }) = base.filter(|base| base.tree != candidate)
        else {
            frontend.say("Nothing has changed, so there is nothing to judge.");
            return Ok(Judged::NoVerdict(TurnEnd::Done));
        };
        let earlier_tests = changes.test_baseline();
        let repository = &mut changes.repository;
        let plan = Plan::new(repository, &base, Some(&candidate), &flags.options(config), proof);
        let plan = plan.map_err(with_gate_hint)?;
        let change = GateRun { snapshot, base, base_time: time, candidate, earlier: earlier_tests };
        let observer =
            GateObserver { started: &|_, _, _| (), events: &|it| frontend.event(it), cancel };
        let (judgement, receipt) = match task.cloned() {
            None => change.judge_by(plan, context, config, repository, flags, observer)?,
            Some(task) => {
                // The session's config asks before each command by default, and a verifier has
                // nobody to ask. So it gets the config that `proofmark review` would give it.
                let context =
                    &Context { cwd: context.cwd.clone(), ..Context::load(context.notices)? };
                let config = project_config::for_review(
                    context,
                    repository,
                    [&change.base, &change.candidate],
                )?;
                let verifier = VerifierFlags { verifier: None, model: self.model.clone() };
                let settings = RunSettings::for_review(
                    verifier,
                    flags.clone(),
                    self.permissions.clone(),
                    &config,
                )?;
                let setup = RunSetup::new(context, repository, config, settings, fail_when_needed)?;
                let outcome = ReviewRun { change, plan, task, earlier, setup }.run(
                    context,
                    repository,
                    &own_budget,
                    observer,
                );
                budget.charge(own_budget.usage());
                match outcome? {
                    ReviewOutcome::Judged { judgement, receipt } => (*judgement, receipt),
                    ReviewOutcome::Limit { limit, .. } => {
                        return Ok(Judged::NoVerdict(TurnEnd::Limit(limit)));
                    }
                }
            }
        };
        let verdict = &judgement.verdict;
        frontend.verdict(&summary::verdict(&judgement, &receipt, VerdictOrigin::Gate));
        if repository.working_tree()? != verdict.tree {
            frontend
                .say("The working tree changed meanwhile. This verdict is for the tree as it was.");
        }
        if verdict.is_accepted() {
            changes.note_accepted(&verdict.base_tree, &verdict.tree)?;
            self.goal = None;
        }
        Ok(Judged::Verdict(judgement.into()))
    }

    /// A verifier's budget, whose cost limit is what the session and this `turn` have left.
    fn budget_within(&self, turn: &Budget) -> Budget {
        let mut limits = self.model.limits(&self.project.config);
        limits.max_cost =
            limits.max_cost.map(|max| (max - self.committed - turn.committed()).max(0.0));
        Budget::new(limits)
    }
}

pub(super) fn with_gate_hint(error: proofmark_gate::Error) -> CommandError {
    match error {
        proofmark_gate::Error::NoCheck => CommandError::usage(
            error,
            "Name one with /gate --check COMMAND. It then holds for /goal too.",
        ),
        error => error.into(),
    }
}
