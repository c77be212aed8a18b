//! Runs the `earlier` scenario: the tests as they were when a conversation began.
//!
//! Each turn is judged against the turn before. Without this scenario, an agent could loosen a test
//! in one turn and break the behaviour that it checked in the next.

use proofmark_repo::TreeId;

use super::runner::{TrialRunner, TrialSpec};
use crate::change::SplitChange;
use crate::{AttemptKind, EarlierTestTrees, Evidence, ExecutionPurpose, Result};

/// Runs the tests of the tree `start` on the candidate's source. If any fail, runs them again, and
/// also on the base's source for comparison.
pub fn run(runner: &TrialRunner, start: &TreeId, evidence: &mut Evidence) -> Result<()> {
    let (store, plan) = (runner.gate.workspaces.repository().store(), evidence.plan.clone());
    let with_tests_of_start =
        |source| SplitChange::new(store, &plan, start, source).map(|it| it.trees.held);
    let (with_base, with_candidate) = (
        with_tests_of_start(&evidence.trees.base)?,
        with_tests_of_start(&evidence.trees.candidate)?,
    );
    if with_base == evidence.trees.base || with_base == with_candidate {
        return Ok(());
    }
    let spec = TrialSpec::first(ExecutionPurpose::Earlier, &with_candidate, &plan);
    let mut executions = runner.run(&spec)?;
    if executions
        .iter()
        .any(|it| !it.exit.success() || it.report.as_ref().is_some_and(|it| it.counts().failed > 0))
    {
        executions.extend(runner.run(&TrialSpec { attempt: AttemptKind::Repeat, ..spec })?);
        executions.extend(runner.run(&TrialSpec::first(
            ExecutionPurpose::Earlier,
            &with_base,
            &plan,
        ))?);
    }
    evidence.executions.extend(executions);
    evidence.earlier_tests = Some(EarlierTestTrees { with_base, with_candidate });
    Ok(())
}
