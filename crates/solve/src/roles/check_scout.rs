//! The scout that proposes checks when none was detected, or a detected one does not run.

use proofmark_exec::Exit;
use proofmark_gate::{self as gate, Execution, Plan, ProofPolicy};
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Role;
use super::answer::{consult, unless};
use super::material::{self, indented, section};
use crate::error::StepResult;
use crate::journal::StepKey;
use crate::seat::RoleSession;
use crate::stage::RunContext;

const LOG_LINES: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proposal {
    checks: Vec<String>,
}

/// Why a proposed check failed on the base. The journal stores it.
#[derive(Serialize, Deserialize)]
struct Fault {
    words: String,
    /// Whether the shell could not start the command. If it could, the tests may simply fail today.
    is_certain: bool,
}

/// Asks the scout for checks, and returns their plan, or `None` if it finds none. `failures` are
/// the detected checks that did not run.
pub fn propose(stage: &RunContext, failures: &[Execution]) -> StepResult<Option<Plan>> {
    let RunContext { solver, request, .. } = *stage;
    let tried: String = failures.iter().map(failure).collect();
    let material = section("Commands that were tried", &tried) + &material::task(stage);
    let (seat, mut was_warned) = (RoleSession::of_scout(stage, Role::scout("check")), false);
    consult(seat, include_str!("check_scout.md"), &material, |Proposal { checks }| {
        if checks.is_empty() {
            return Ok(Ok(None));
        }
        let key = StepKey::ProposedChecks { checks: Sha256::of(checks.join("\0")).to_string() };
        let mut options = request.options.clone();
        options.scouted = checks;
        let plan = match Plan::new(
            solver.repository,
            &request.base,
            None,
            &options,
            ProofPolicy::Required,
        ) {
            Err(error) if error.is_usage() => return Ok(Err(vec![error.to_string()])),
            plan => plan?,
        };
        let mut faults = solver.journal.once(&key, || try_on_the_base(stage, &plan))?;
        faults.retain(|fault| fault.is_certain || !was_warned);
        was_warned |= faults.iter().any(|fault| !fault.is_certain);
        Ok(unless(faults.into_iter().map(|fault| fault.words).collect(), Some(plan)))
    })
}

/// Whether a check failed with no known test runner taking part.
pub fn runs_no_test(execution: &Execution) -> bool {
    !execution.exit.success() && execution.report.is_none()
}

fn try_on_the_base(stage: &RunContext, plan: &Plan) -> StepResult<Vec<Fault>> {
    let (solver, gate) = (stage.solver, stage.gate(plan, &stage.request.base));
    let ran = solver.in_time(|cancel| gate.warm(cancel, &|event| solver.emit_gate(event)))?;
    let failed =
        ran.iter().filter(|it| matches!(it.step, gate::PlanStep::Check(_)) && runs_no_test(it));
    let fault = |execution: &Execution| {
        let is_certain = matches!(execution.exit, Exit::Code(126 | 127));
        let advice = if is_certain { "" } else { "If it is the tests that fail today, keep it." };
        Fault { words: failure(execution) + advice, is_certain }
    };
    Ok(failed.map(fault).collect())
}

fn failure(Execution { command, exit, log, .. }: &Execution) -> String {
    let lines: Vec<_> = log.lines().collect();
    let last = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
    format!("`{command}` fails before any change ({exit}).\n{}\n", indented(&last))
}
