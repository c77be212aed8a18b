//! Settles the checks before any work starts. They are then frozen.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::{Job, Sandbox};
use proofmark_gate::{self as gate, Check, CheckOrigin, Execution, Plan, ProofPolicy};

use crate::error::StepResult;
use crate::journal::StepKey;
use crate::roles::check_scout;
use crate::stage::RunContext;
use crate::{Error, Result, RunEvent};

/// A command that cannot run says so sooner than this.
const GLANCE: Duration = Duration::from_secs(3);

pub(crate) fn settle(stage: &RunContext) -> StepResult<Plan> {
    let RunContext { solver, request, .. } = *stage;
    solver.journal.once(&StepKey::Plan, || {
        let planned = Plan::new(
            solver.repository,
            &request.base,
            None,
            &request.options,
            ProofPolicy::Required,
        );
        let (detected, failures) = match planned {
            Err(gate::Error::NoCheck) => (None, Vec::new()),
            Ok(plan) if plan.origin == CheckOrigin::Detected => {
                let failure = |check| failure_at_a_glance(stage, &plan, check);
                match Vec::from_iter(plan.checks.iter().filter_map(failure)) {
                    none if none.is_empty() => return Ok(refuse_missing_programs(stage, plan)?),
                    failures => (Some(plan), failures),
                }
            }
            named => return Ok(refuse_missing_programs(stage, named?)?),
        };
        match (check_scout::propose(stage, &failures)?, detected) {
            (Some(plan), _) => {
                let checks = plan.checks.iter().map(|check| check.command.clone()).collect();
                solver.report(RunEvent::ChecksProposed { checks });
                Ok(plan)
            }
            (None, Some(plan)) => Ok(refuse_missing_programs(stage, plan)?),
            (None, None) => Err(gate::Error::NoCheck.into()),
        }
    })
}

/// The check's execution on the base, if it fails at once without running a test. One such check
/// is enough to reject every patch.
fn failure_at_a_glance(stage: &RunContext, plan: &Plan, check: &Check) -> Option<Execution> {
    let mut alone = plan.clone();
    alone.checks = vec![check.clone()];
    let (soon, (began, beginnings)) =
        (&stage.solver.cancel.until(None), mpsc::channel::<Instant>());
    let ran = thread::scope(|scope| {
        // From the first command on, since laying out a large workspace takes longer than that.
        scope.spawn(move || {
            let Ok(first) = beginnings.recv() else { return };
            while beginnings.recv_timeout(GLANCE.saturating_sub(first.elapsed())).is_ok() {}
            soon.cancel();
        });
        let events = move |_| _ = began.send(Instant::now());
        stage.gate(&alone, &stage.request.base).warm(soon, &events)
    });
    let is_a_check = |execution: &Execution| matches!(execution.step, gate::PlanStep::Check(_));
    ran.ok()?.into_iter().find(is_a_check).filter(check_scout::runs_no_test)
}

/// Finds a check that no work could satisfy, before a model is paid for trying. Looks only at
/// programs on `PATH`: one that is named by its path may be the task's to write.
fn refuse_missing_programs(stage: &RunContext, plan: Plan) -> Result<Plan> {
    let shell = Sandbox::in_process(stage.solver.repository.root())?;
    let is_name = |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "._-".contains(it));
    let programs = plan.checks.iter().filter_map(|check| check.command.split_whitespace().next());
    for program in programs.filter(is_name) {
        let lookup =
            shell.run(&Job::shell(format!("command -v -- {program}")), stage.solver.cancel)?;
        if !lookup.exit.success() {
            return Err(Error::MissingProgram(program.to_owned()));
        }
    }
    Ok(plan)
}
