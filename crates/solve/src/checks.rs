//! Settles the checks before any work starts. They are then frozen.

use std::time::{Duration, Instant};

use proofmark_exec::{Job, Sandbox};
use proofmark_gate::{self as gate, Execution, Origin, Plan, Proof};

use crate::error::Step;
use crate::roles::check_scout;
use crate::solver::Stage;
use crate::{Error, Progress, Result};

pub(crate) const PLAN: &str = "plan";

/// A command that cannot run says so sooner than this.
const GLANCE: Duration = Duration::from_secs(3);

pub(crate) fn settle(stage: &Stage) -> Step<Plan> {
    let Stage { solver, request, .. } = *stage;
    solver.journal.once(PLAN, || {
        let planned =
            Plan::new(solver.repository, &request.base, None, &request.options, Proof::Required);
        let (detected, failures) = match planned {
            Err(gate::Error::NoCheck) => (None, Vec::new()),
            Ok(plan) if plan.origin == Origin::Detected => match failures_at_a_glance(stage, &plan)
            {
                Some(failures) => (Some(plan), failures),
                None => return Ok(plan),
            },
            named => return Ok(refuse_missing_programs(stage, named?)?),
        };
        match (check_scout::propose(stage, &failures)?, detected) {
            (Some(plan), _) => {
                let checks = plan.checks.iter().map(|check| check.command.clone()).collect();
                solver.report(Progress::ChecksProposed { checks });
                Ok(plan)
            }
            (None, Some(plan)) => Ok(refuse_missing_programs(stage, plan)?),
            (None, None) => Err(gate::Error::NoCheck.into()),
        }
    })
}

/// The checks' executions on the base, if all of them fail at once without running a test.
fn failures_at_a_glance(stage: &Stage, plan: &Plan) -> Option<Vec<Execution>> {
    let soon = stage.solver.cancel.until(Some(Instant::now() + GLANCE));
    let mut ran = stage.gate(plan, &stage.request.base).warm(&soon, &|_| {}).ok()?;
    ran.retain(|execution| matches!(execution.step, gate::Step::Check(_)));
    (!ran.is_empty() && ran.iter().all(check_scout::runs_no_test)).then_some(ran)
}

/// Finds a check that no work could satisfy, before a model is paid for trying. Looks only at
/// programs on `PATH`: one that is named by its path may be the task's to write.
fn refuse_missing_programs(stage: &Stage, plan: Plan) -> Result<Plan> {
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
