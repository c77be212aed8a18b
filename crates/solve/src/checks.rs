//! Chooses a run's checks before any work starts. They cannot change afterwards.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::{Job, Sandbox};
use proofmark_gate::{self as gate, Check, CheckOrigin, Execution, Plan, ProofPolicy};

use crate::error::StepResult;
use crate::journal::StepKey;
use crate::roles::check_scout;
use crate::run_context::RunContext;
use crate::{Error, Result, RunEvent};

/// How long a detected check is tried for. A command that cannot run at all fails sooner than this.
const QUICK_TRY: Duration = Duration::from_secs(3);

pub(crate) fn choose(context: &RunContext) -> StepResult<Plan> {
    let RunContext { solver, request, .. } = *context;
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
                let failure = |check| quick_failure(context, &plan, check);
                match Vec::from_iter(plan.checks.iter().filter_map(failure)) {
                    none if none.is_empty() => return Ok(refuse_missing_programs(context, plan)?),
                    failures => (Some(plan), failures),
                }
            }
            named => return Ok(refuse_missing_programs(context, named?)?),
        };
        match (check_scout::propose(context, &failures)?, detected) {
            (Some(plan), _) => {
                let checks = plan.checks.iter().map(|check| check.command.clone()).collect();
                solver.report(RunEvent::ChecksProposed { checks });
                Ok(plan)
            }
            (None, Some(plan)) => Ok(refuse_missing_programs(context, plan)?),
            (None, None) => Err(gate::Error::NoCheck.into()),
        }
    })
}

/// Runs a check briefly on the base, and returns its execution if it fails without running a test.
/// Such a check would reject every patch.
fn quick_failure(context: &RunContext, plan: &Plan, check: &Check) -> Option<Execution> {
    let mut alone = plan.clone();
    alone.checks = vec![check.clone()];
    let (cancel, (began, start_times)) =
        (&context.solver.cancel.until(None), mpsc::channel::<Instant>());
    let ran = thread::scope(|scope| {
        // The time limit counts from the first command, because setting up a large workspace takes
        // longer.
        scope.spawn(move || {
            let Ok(first) = start_times.recv() else { return };
            while start_times.recv_timeout(QUICK_TRY.saturating_sub(first.elapsed())).is_ok() {}
            cancel.cancel();
        });
        let events = move |_| _ = began.send(Instant::now());
        context.gate(&alone, &context.request.base).warm(cancel, &events)
    });
    let is_a_check = |execution: &Execution| matches!(execution.step, gate::PlanStep::Check(_));
    ran.ok()?.into_iter().find(is_a_check).filter(check_scout::runs_no_test)
}

/// Fails if a check's program is not on `PATH`, before any model is paid for work that cannot pass.
/// A program that is named by its path is not checked, because the task may be to write it.
fn refuse_missing_programs(context: &RunContext, plan: Plan) -> Result<Plan> {
    let shell = Sandbox::in_process(context.solver.repository.root())?;
    let is_name = |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "._-".contains(it));
    let programs = plan.checks.iter().filter_map(|check| check.command.split_whitespace().next());
    for program in programs.filter(is_name) {
        let lookup =
            shell.run(&Job::shell(format!("command -v -- {program}")), context.solver.cancel)?;
        if !lookup.exit.success() {
            return Err(Error::MissingProgram(program.to_owned()));
        }
    }
    Ok(plan)
}
