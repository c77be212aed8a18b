//! Builds the table of each test's result in each trial, with the most important tests first.

use std::collections::HashMap;

use super::text;
use crate::verdict::{Comparison, Row, State};
use crate::{Judgement, Strength, Trial, Witness};

/// The results of all tests by trial, for either report format.
pub struct Table<'a> {
    /// The columns. A trial is left out if an earlier trial has the same tree.
    pub trials: Vec<Trial>,
    pub tests: Vec<Test<'a>>,
}

/// One test's row in a [`TestTable`].
pub struct Test<'a> {
    pub id: &'a str,
    /// The test's label on the base, if it was moved or renamed.
    pub old_id: Option<&'a str>,
    /// One state for each column. `None` where that trial did not run the test.
    pub states: Vec<Option<State>>,
    interest: Interest,
    /// The first line of the test's failure in the `red` trial.
    red_reason: &'a str,
}

/// The sort order of rows, most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Blocks,
    Proves,
    Warns,
    Differs,
    /// The test is skipped on every tree. It says nothing about the change, so its row is dropped.
    Skipped,
    Steady,
}

/// One entry of the section "Red to green": a test or check that proves the change.
pub struct Turn<'a> {
    pub subject: &'a str,
    /// A phrase that says how it failed without the change.
    pub before: &'static str,
    /// The first line of the runner's failure message, or empty if there is none.
    pub reason: String,
}

impl<'a> Table<'a> {
    pub fn new(Judgement { evidence, verdict, .. }: &'a Judgement) -> Self {
        let warnings = verdict.findings.iter().map(|it| (it.subject.as_str(), Interest::Warns));
        let proof = verdict.proof.iter().map(|it| (it.subject.as_str(), Interest::Proves));
        let blockers = verdict.findings.iter().filter(|it| it.blocking);
        let blockers = blockers.map(|it| (it.subject.as_str(), Interest::Blocks));
        // If a test is in several of these lists, the last list decides its priority.
        let named: HashMap<_, _> = warnings.chain(proof).chain(blockers).collect();

        let trials = evidence.trees.distinct();
        let mut tests = Vec::new();
        for check in Comparison::all(evidence).filter(|_| !evidence.executions.is_empty()) {
            tests.extend(check.rows().iter().map(|row| {
                let states = trials.iter().map(|&trial| state(&check, row, trial)).collect();
                Test::new(row, states, named.get(row.label).or(named.get(row.new_label)).copied())
            }));
        }
        tests.retain(|test| test.interest != Interest::Skipped);
        tests.sort_by_key(|test| test.interest);
        Self { trials, tests }
    }

    /// The number of leading rows that the verdict names or whose results differ between trials.
    pub fn notable(&self) -> usize {
        self.tests.partition_point(|test| test.interest <= Interest::Differs)
    }

    pub fn turns<'w>(&self, proof: &'w [Witness]) -> Vec<Turn<'w>> {
        const LONGEST_REASON: usize = 200;
        let notable = self.tests[..self.notable()].iter();
        let reasons: HashMap<_, _> = notable.map(|test| (test.id, test.red_reason)).collect();
        let turn = |Witness { subject, strength }: &'w Witness| {
            let reason = reasons.get(subject.as_str()).copied().unwrap_or_default();
            let (before, reason) = match strength {
                Strength::TestFailed => ("Fails without the change", reason),
                Strength::CheckFailed => ("Exits with an error without the change", ""),
                Strength::DidNotLoad => ("Weaker proof: does not load without the change", reason),
            };
            Turn { subject, before, reason: text::line(&text::output(reason), LONGEST_REASON) }
        };
        proof.iter().map(turn).collect()
    }
}

impl<'a> Test<'a> {
    fn new(row: &Row<'a>, states: Vec<Option<State>>, named: Option<Interest>) -> Self {
        let always = |wanted| states.iter().flatten().all(|state| *state == wanted);
        let old_id = (row.label != row.new_label).then_some(row.label);
        let interest = named.unwrap_or(match old_id {
            None if always(State::Passed) => Interest::Steady,
            None if always(State::Skipped) => Interest::Skipped,
            _ => Interest::Differs,
        });
        Self { id: row.new_label, old_id, states, interest, red_reason: row.red.reason() }
    }
}

/// A test's state in `trial`, or `None` if it did not run there. A [`TestRow`] infers the results
/// of tests that a trial left out, but the report shows only real results.
fn state(check: &Comparison, row: &Row, trial: Trial) -> Option<State> {
    let results = check.on(trial);
    let asked = |label, id| results.test(label, id).is_some();
    let ran =
        results.first.is_some() && (asked(row.label, row.id) || asked(row.new_label, row.new_id));
    ran.then(|| row.seen(trial).state)
}

pub fn state_in_words(state: Option<State>) -> &'static str {
    match state {
        Some(State::Passed) => "passed",
        Some(State::Failed) => "failed",
        Some(State::Skipped) => "skipped",
        Some(State::Unloaded) => "did not load",
        Some(State::Missing) => "absent",
        Some(State::Flaky) => "flaky",
        None => "not run",
    }
}

pub fn trial_in_words(trial: Trial) -> &'static str {
    match trial {
        Trial::Base => "before the change",
        Trial::Candidate => "after the change",
        Trial::Held => "new code, old tests",
        Trial::Red => "old code, new tests",
    }
}
