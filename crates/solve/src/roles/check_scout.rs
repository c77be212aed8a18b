//! The scout that proposes checks when none was detected, or a detected one does not run.

use proofmark_exec::Exit;
use proofmark_gate::{self as gate, Execution, Plan, ProofPolicy};
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Role;
use super::answer::{ask_for_json, valid_unless};
use super::brief::{self, indented, section};
use crate::error::StepResult;
use crate::journal::StepKey;
use crate::role_session::RoleSession;
use crate::run_context::RunContext;

const LOG_LINES: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Proposal")]
struct CheckAnswer {
    checks: Vec<String>,
}

/// Why a proposed check failed on the base. The journal stores it.
#[derive(Serialize, Deserialize)]
struct CheckProblem {
    #[serde(rename = "words")]
    message: String,
    /// Whether the shell could not start the command. If it could, the tests may simply fail today.
    is_certain: bool,
}

/// Asks the scout for checks, and returns their plan, or `None` if it finds none. `failures` are
/// the detected checks that did not run.
pub fn propose(context: &RunContext, failures: &[Execution]) -> StepResult<Option<Plan>> {
    let RunContext { solver, request, .. } = *context;
    let tried: String = failures.iter().map(failure).collect();
    let sections = section("Commands that were tried", &tried) + &brief::task(context);
    let (session, mut was_warned) = (RoleSession::for_scout(context, Role::scout("check")), false);
    ask_for_json(session, include_str!("check_scout.md"), &sections, |CheckAnswer { checks }| {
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
        let mut problems = solver.journal.once(&key, || try_on_the_base(context, &plan))?;
        problems.retain(|problem| problem.is_certain || !was_warned);
        was_warned |= problems.iter().any(|problem| !problem.is_certain);
        Ok(valid_unless(problems.into_iter().map(|problem| problem.message).collect(), Some(plan)))
    })
}

/// Whether a check failed with no known test runner taking part.
pub fn runs_no_test(execution: &Execution) -> bool {
    !execution.exit.success() && execution.report.is_none()
}

fn try_on_the_base(context: &RunContext, plan: &Plan) -> StepResult<Vec<CheckProblem>> {
    let (solver, gate) = (context.solver, context.gate(plan, &context.request.base));
    let ran =
        solver.within_time_limit(|cancel| gate.warm(cancel, &|event| solver.emit_gate(event)))?;
    let failed =
        ran.iter().filter(|it| matches!(it.step, gate::PlanStep::Check(_)) && runs_no_test(it));
    let problem = |execution: &Execution| {
        let is_certain = matches!(execution.exit, Exit::Code(126 | 127));
        let advice = if is_certain { "" } else { "If it is the tests that fail today, keep it." };
        CheckProblem { message: failure(execution) + advice, is_certain }
    };
    Ok(failed.map(problem).collect())
}

fn failure(Execution { command, exit, log, .. }: &Execution) -> String {
    let lines: Vec<_> = log.lines().collect();
    let last = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
    format!("`{command}` fails before any change ({exit}).\n{}\n", indented(&last))
}
