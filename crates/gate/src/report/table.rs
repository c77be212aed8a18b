//! Builds the table of each test's result in each trial, with the most important tests first.

use std::collections::HashMap;

use super::text;
use crate::verdict::{CheckComparison, TestRow, TestState};
use crate::{Judgement, ProofStrength, ProvingTest, Trial};

/// The results of all tests by trial, for either report format.
pub struct TestTable<'a> {
    /// The columns. A trial is left out if an earlier trial has the same tree.
    pub trials: Vec<Trial>,
    pub tests: Vec<TestTableRow<'a>>,
}

/// One test's row in a [`TestTable`].
pub struct TestTableRow<'a> {
    pub id: &'a str,
    /// The test's label on the base, if it was moved or renamed.
    pub old_id: Option<&'a str>,
    /// One state for each column. `None` where that trial did not run the test.
    pub states: Vec<Option<TestState>>,
    priority: RowPriority,
    /// The first line of the test's failure in the `red` trial.
    red_reason: &'a str,
}

/// The sort order of rows, most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowPriority {
    Blocks,
    Proves,
    Warns,
    Differs,
    /// The test is skipped on every tree. It says nothing about the change, so its row is dropped.
    Skipped,
    Steady,
}

/// One entry of the section "Red to green": a test or check that proves the change.
pub struct ProofLine<'a> {
    pub subject: &'a str,
    /// A phrase that says how it failed without the change.
    pub before: &'static str,
    /// The first line of the runner's failure message, or empty if there is none.
    pub reason: String,
}

impl<'a> TestTable<'a> {
    pub fn new(Judgement { evidence, verdict, .. }: &'a Judgement) -> Self {
        let warnings =
            verdict.findings.iter().flat_map(|it| it.subjects()).map(|it| (it, RowPriority::Warns));
        let proof = verdict.proof.iter().map(|it| (it.subject.as_str(), RowPriority::Proves));
        let blockers = verdict.findings.iter().filter(|it| it.blocking);
        let blockers = blockers.flat_map(|it| it.subjects()).map(|it| (it, RowPriority::Blocks));
        // If a test is in several of these lists, the last list decides its priority.
        let named: HashMap<_, _> = warnings.chain(proof).chain(blockers).collect();

        let trials = evidence.trees.distinct();
        let mut tests = Vec::new();
        for check in CheckComparison::all(evidence).filter(|_| !evidence.executions.is_empty()) {
            tests.extend(check.rows().iter().map(|row| {
                let states = trials.iter().map(|&trial| state(&check, row, trial)).collect();
                TestTableRow::new(
                    row,
                    states,
                    named.get(row.label).or(named.get(row.new_label)).copied(),
                )
            }));
        }
        tests.retain(|test| test.priority != RowPriority::Skipped);
        tests.sort_by_key(|test| test.priority);
        Self { trials, tests }
    }

    /// The number of leading rows that the verdict names or whose results differ between trials.
    pub fn notable(&self) -> usize {
        self.tests.partition_point(|test| test.priority <= RowPriority::Differs)
    }

    pub fn proof_lines<'w>(&self, proof: &'w [ProvingTest]) -> Vec<ProofLine<'w>> {
        const LONGEST_REASON: usize = 200;
        let notable = self.tests[..self.notable()].iter();
        let reasons: HashMap<_, _> = notable.map(|test| (test.id, test.red_reason)).collect();
        let proof_line = |ProvingTest { subject, strength }: &'w ProvingTest| {
            let reason = reasons.get(subject.as_str()).copied().unwrap_or_default();
            let (before, reason) = match strength {
                ProofStrength::TestFailed => ("Fails without the change", reason),
                ProofStrength::CheckFailed => ("Exits with an error without the change", ""),
                ProofStrength::DidNotLoad => {
                    ("Weaker proof: does not load without the change", reason)
                }
            };
            ProofLine { subject, before, reason: text::line(&text::output(reason), LONGEST_REASON) }
        };
        proof.iter().map(proof_line).collect()
    }
}

impl<'a> TestTableRow<'a> {
    fn new(row: &TestRow<'a>, states: Vec<Option<TestState>>, named: Option<RowPriority>) -> Self {
        let always = |wanted| states.iter().flatten().all(|state| *state == wanted);
        let old_id = (row.label != row.new_label).then_some(row.label);
        let priority = named.unwrap_or(match old_id {
            None if always(TestState::Passed) => RowPriority::Steady,
            None if always(TestState::Skipped) => RowPriority::Skipped,
            _ => RowPriority::Differs,
        });
        Self { id: row.new_label, old_id, states, priority, red_reason: row.red.reason() }
    }
}

/// A test's state in `trial`, or `None` if it did not run there. A [`TestRow`] infers the results
/// of tests that a trial left out, but the report shows only real results.
fn state(check: &CheckComparison, row: &TestRow, trial: Trial) -> Option<TestState> {
    let results = check.on(trial);
    let was_run = |label, id| results.test(label, id).is_some();
    let ran = results.first.is_some()
        && (was_run(row.label, row.id) || was_run(row.new_label, row.new_id));
    ran.then(|| row.seen(trial).state)
}

pub fn describe_state(state: Option<TestState>) -> &'static str {
    match state {
        Some(TestState::Passed) => "passed",
        Some(TestState::Failed) => "failed",
        Some(TestState::Skipped) => "skipped",
        Some(TestState::Unloaded) => "did not load",
        Some(TestState::Missing) => "absent",
        Some(TestState::Flaky) => "flaky",
        None => "not run",
    }
}

pub fn describe_trial(trial: Trial) -> &'static str {
    match trial {
        Trial::Base => "before the change",
        Trial::Candidate => "after the change",
        Trial::Held => "new code, old tests",
        Trial::Red => "old code, new tests",
    }
}
