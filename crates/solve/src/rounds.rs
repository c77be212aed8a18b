//! The repair loop: the agent works, the gate judges, and the findings go back.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;

use proofmark_agent::{Agent, Limit, Log, Outcome, Owner};
use proofmark_gate::{Gate, Judgement};
use proofmark_repo::{Isolation, TreeId, Workspace, Workspaces};

use crate::next_step::{next_step, to_send};
use crate::preflight::refuse_missing_programs;
use crate::{Error, Event, Next, Progress, Request, Result, Solver, brief};

pub enum Ending {
    Judged(Box<Judgement>),
    Limit { limit: Limit, patch: Option<PathBuf> },
}

pub struct Rounds<'a> {
    pub solver: &'a Solver<'a>,
    pub request: &'a Request,
    pub workspaces: &'a Workspaces<'a>,
    pub gate: &'a Gate<'a>,
}

/// What outlasts a round that fails.
struct Work {
    latest: TreeId,
    /// The last tree that was accepted, with warnings that then went back.
    accepted: Option<Judgement>,
}

impl Rounds<'_> {
    pub fn work(&self) -> Result<Ending> {
        let Self { solver, request, .. } = *self;
        let base = &request.snapshot.tree;
        let mut work = Work { latest: base.clone(), accepted: None };
        let warming = solver.cancel.until(solver.budget.deadline());
        let ended = thread::scope(|scope| {
            // In place, the agent has the only tree there is.
            let mut base_trial = (self.workspaces.isolation() != Isolation::InPlace).then(|| {
                // A failure here happens again, and is reported, when the gate needs the trial.
                scope.spawn(|| drop(self.gate.warm(&warming, &|it| solver.emit(Event::Gate(it)))))
            });
            let ended =
                self.go_round(&mut work, &mut || drop(base_trial.take().map(|it| it.join())));
            warming.cancel();
            ended
        });
        solver.report(Progress::Refusals { refusals: request.agent.permissions.refusals() });
        let keep = || solver.keep(&solver.repository.store().patch(base, &work.latest)?);
        match (ended, work.accepted.filter(|_| !solver.cancel.is_cancelled())) {
            (Ok(Ok(last)), _) if last.verdict.is_accepted() || last.evidence.gave_up.is_some() => {
                Ok(Ending::Judged(Box::new(last)))
            }
            (_, Some(accepted)) => {
                solver.report(Progress::FellBack);
                Ok(Ending::Judged(Box::new(accepted)))
            }
            (Ok(Ok(rejected)), None) => Ok(Ending::Judged(Box::new(rejected))),
            (Ok(Err(limit)), None) => Ok(Ending::Limit { limit, patch: keep()? }),
            (Err(error), None) => keep().and(Err(error)),
        }
    }

    fn go_round(
        &self,
        work: &mut Work,
        await_base_trial: &mut dyn FnMut(),
    ) -> Result<std::result::Result<Judgement, Limit>> {
        let Self { solver, request, gate, .. } = *self;
        let mut workspace = self.workspaces.for_agent(&work.latest)?;
        refuse_missing_programs(&request.plan, workspace.sandbox(), solver.cancel)?;
        let mut settings = request.agent.clone();
        settings.permissions.policy.users_work_is_safe = true;
        let mut agent = Agent::new(solver.client, solver.budget, settings);
        if let Some(folder) = &request.conversations {
            agent = agent.with_log(Log::create(folder, Owner::Run(request.run.to_string()))?);
        }
        let mut message = brief::task(&request.task, &request.plan, solver.repository.subfolder());
        let mut told = HashSet::new();
        let mut standing: Option<Judgement> = None;
        let mut round = 0;
        loop {
            round += 1;
            solver.report(Progress::RoundStarted { round });
            let events = |event| solver.emit(Event::Agent(event));
            let message_here = workspace.localize(&message);
            let outcome = agent.send(&message_here, workspace.sandbox(), solver.cancel, &events);
            work.latest = workspace.pause()?;
            let answer = match outcome? {
                Outcome::Finished { answer } => answer,
                Outcome::Limit(limit) => return Ok(Err(limit)),
            };
            self.mind_edits_outside_the_patch(&workspace)?;

            let unchanged = standing.take().filter(|judged| judged.verdict.tree == work.latest);
            let judgement = match (brief::reason_to_give_up(&answer), unchanged) {
                (Some(reason), _) => gate.give_up(&work.latest, &reason)?,
                (None, Some(judgement)) => {
                    solver.report(Progress::RoundUnchanged { round });
                    return Ok(Ok(judgement));
                }
                (None, None) => {
                    await_base_trial();
                    let Some(judgement) = solver.judge(gate, &work.latest)? else {
                        return Ok(Err(Limit::Time));
                    };
                    judgement
                }
            };

            let verdict = &judgement.verdict;
            let next = next_step(verdict, &told, request.max_rounds.saturating_sub(round));
            solver.report(Progress::RoundJudged {
                round,
                accepted: verdict.is_accepted(),
                reason: verdict.reason.clone(),
                blockers: verdict.blockers.clone(),
                next,
            });
            if !matches!(next, Next::Repair | Next::Review) {
                return Ok(Ok(judgement));
            }
            let findings: Vec<_> = to_send(verdict, &told).collect();
            message = brief::findings(&findings);
            told.extend(findings.iter().map(|finding| finding.id.clone()));
            if verdict.is_accepted() {
                work.accepted = Some(judgement.clone());
            }
            workspace.resume(&work.latest)?;
            standing = Some(judgement);
        }
    }

    /// A private workspace drops such edits. In place they would reach the trials, and prove a
    /// patch that lacks them.
    fn mind_edits_outside_the_patch(&self, workspace: &Workspace) -> Result<()> {
        for folder in workspace.edited_repositories()? {
            if self.workspaces.isolation() == Isolation::InPlace {
                return Err(Error::EditedRepository(folder));
            }
            self.solver.report(Progress::EditsLeftOut { folder: folder.display().to_string() });
        }
        Ok(())
    }
}
