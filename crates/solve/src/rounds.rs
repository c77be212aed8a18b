//! The repair loop: the agent works, the gate judges, and the findings go back.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;

use proofmark_agent::{Agent, Limit, Log, Outcome, Owner};
use proofmark_gate::{Gate, Judgement};
use proofmark_repo::{Isolation, TreeId, Workspaces};

use crate::next_step::{next_step, to_send};
use crate::{Event, Next, Progress, Request, Result, Solver, brief};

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

impl Rounds<'_> {
    pub fn work(&self) -> Result<Ending> {
        let Self { solver, request, .. } = *self;
        let mut latest = request.snapshot.tree.clone();
        let warming = solver.cancel.until(solver.budget.deadline());
        let ended = thread::scope(|scope| {
            // In place, the agent has the only tree there is.
            let mut base_trial = (self.workspaces.isolation() != Isolation::InPlace).then(|| {
                // A failure here happens again, and is reported, when the gate needs the trial.
                scope.spawn(|| drop(self.gate.warm(&warming, &|it| solver.emit(Event::Gate(it)))))
            });
            let ended =
                self.go_round(&mut latest, &mut || drop(base_trial.take().map(|it| it.join())));
            warming.cancel();
            ended
        });
        solver.report(Progress::Refusals { refusals: request.agent.permissions.refusals() });
        let keep =
            || solver.keep(&solver.repository.store().patch(&request.snapshot.tree, &latest)?);
        match ended {
            Ok(Ok(judgement)) => Ok(Ending::Judged(Box::new(judgement))),
            Ok(Err(limit)) => Ok(Ending::Limit { limit, patch: keep()? }),
            Err(error) => keep().and(Err(error)),
        }
    }

    /// Keeps `latest` at the agent's last tree, which outlasts a failure.
    fn go_round(
        &self,
        latest: &mut TreeId,
        await_base_trial: &mut dyn FnMut(),
    ) -> Result<std::result::Result<Judgement, Limit>> {
        let Self { solver, request, gate, .. } = *self;
        let mut workspace = self.workspaces.for_agent(latest)?;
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
            *latest = workspace.pause()?;
            let unchanged = standing.take().filter(|judged| judged.verdict.tree == *latest);

            let gives_up = match &outcome {
                Ok(Outcome::Finished { answer }) => brief::reason_to_give_up(answer),
                _ => None,
            };
            // A limit that strikes while warnings are read takes nothing from an accepted tree.
            let stands = |judged: &Judgement| match outcome {
                Ok(Outcome::Finished { .. }) => gives_up.is_none(),
                _ => judged.verdict.is_accepted() && !solver.cancel.is_cancelled(),
            };
            if let Some(judgement) = unchanged.filter(stands) {
                solver.report(Progress::RoundUnchanged { round });
                return Ok(Ok(judgement));
            }
            let judgement = match (outcome?, gives_up) {
                (Outcome::Limit(limit), _) => return Ok(Err(limit)),
                (_, Some(reason)) => gate.give_up(latest, &reason)?,
                (_, None) => {
                    await_base_trial();
                    let Some(judgement) = solver.judge(gate, latest)? else {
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
            workspace.resume(latest)?;
            standing = Some(judgement);
        }
    }
}
