//! Matches up one check's tests across the four trials.

use std::collections::{BTreeMap, HashMap};

use super::results::{CheckResults, TestObservation, TestState};
use crate::{Check, Evidence, PlanStep, TestEditEffect, TestId, TestScope, TestStatus, Trial};

/// The empty test id of a row that stands for a whole check.
static NO_TEST: TestId = TestId { file: None, suite: Vec::new(), name: String::new(), case: None };

/// One check's results in all four trials.
pub struct CheckComparison<'a> {
    pub evidence: &'a Evidence,
    pub index: usize,
    pub check: &'a Check,
    base: CheckResults<'a>,
    candidate: CheckResults<'a>,
    held: CheckResults<'a>,
    red: CheckResults<'a>,
}

/// The results in all four trials of one test, or of one file that did not load.
#[derive(Clone, Debug)]
pub struct TestRow<'a> {
    pub label: &'a str,
    pub id: &'a TestId,
    /// The test's label and id in the candidate. They differ from `label` and `id` if it moved.
    pub new_label: &'a str,
    pub new_id: &'a TestId,
    /// How the patch edits the test's code, if at all.
    pub edit: Option<TestEditEffect>,
    /// Whether the row stands for a whole file or package that did not load, and not for a test.
    pub is_unit: bool,
    pub base: TestObservation<'a>,
    pub candidate: TestObservation<'a>,
    pub held: TestObservation<'a>,
    pub red: TestObservation<'a>,
}

impl<'a> TestRow<'a> {
    pub fn seen(&self, trial: Trial) -> TestObservation<'a> {
        match trial {
            Trial::Base => self.base,
            Trial::Candidate => self.candidate,
            Trial::Held => self.held,
            Trial::Red => self.red,
        }
    }

    /// Whether the test fails without the change and passes with it.
    pub fn is_red_to_green(&self) -> bool {
        self.red.is_red() && self.candidate.state == TestState::Passed
    }

    /// Whether this is an old, unedited test that fails in `red` only because its file does not
    /// load. Such a test proves nothing.
    pub fn is_red_only_by_load_error(&self) -> bool {
        self.red.state == TestState::Unloaded
            && self.base.state == TestState::Passed
            && self.edit.is_none()
    }

    pub fn file(&self) -> Option<&'a str> {
        self.id.file.as_deref()
    }
}

impl<'a> CheckComparison<'a> {
    pub fn all(evidence: &'a Evidence) -> impl Iterator<Item = Self> {
        evidence.plan.checks.iter().enumerate().map(move |(index, check)| {
            let on = |trial| CheckResults::new(evidence, trial, PlanStep::Check(index));
            Self {
                evidence,
                index,
                check,
                base: on(Trial::Base),
                candidate: on(Trial::Candidate),
                held: on(Trial::Held),
                red: on(Trial::Red),
            }
        })
    }

    pub fn step(&self) -> PlanStep {
        PlanStep::Check(self.index)
    }

    pub fn on(&self, trial: Trial) -> &CheckResults<'a> {
        match trial {
            Trial::Base => &self.base,
            Trial::Candidate => &self.candidate,
            Trial::Held => &self.held,
            Trial::Red => &self.red,
        }
    }

    pub fn has_per_test_results(&self) -> bool {
        Trial::ALL.into_iter().any(|trial| self.on(trial).report().is_some())
    }

    /// A row that treats the whole check as one test, judged by its exit status.
    pub fn exit_row(&self) -> TestRow<'a> {
        let (label, id) = (&self.check.command, &NO_TEST);
        TestRow {
            label,
            id,
            new_label: label,
            new_id: id,
            edit: None,
            is_unit: false,
            base: self.base.exit(),
            candidate: self.candidate.exit(),
            held: self.held.exit(),
            red: self.red.exit(),
        }
    }

    /// One row for each test, or a single row for a check that has no per-test results.
    pub fn rows(&self) -> Vec<TestRow<'a>> {
        if !self.has_per_test_results() {
            return vec![self.exit_row()];
        }
        let mut known = BTreeMap::new();
        for trial in [Trial::Held, Trial::Base, Trial::Candidate] {
            known.extend(self.on(trial).tests().map(|(label, result)| (label.as_str(), result)));
        }
        let moves = self.moves();
        let edits = &self.evidence.change.test_edits;
        let row = |label: &'a str| {
            let new_label = moves.get(label).copied().unwrap_or(label);
            let see = |trial, label| self.on(trial).test(label, &known[label].id);
            let candidate = see(Trial::Candidate, new_label)?;
            // In `held` and `red`, a moved test has its old or its new label, depending on whether
            // it moved with the source or with the tests.
            let either = |trial, likely, other| match self.on(trial).has(other) {
                true if !self.on(trial).has(likely) => see(trial, other),
                _ => see(trial, likely),
            };
            // A test that `held` or `red` did not run is unaffected by the test edits, so it has the
            // result of the trial with the same source.
            let held = either(Trial::Held, label, new_label).unwrap_or(candidate);
            // A test that a partial base left out passes on the candidate. It counts as unchanged,
            // so it proves nothing unless `red` saw it fail.
            let base = see(Trial::Base, label).unwrap_or(held);
            let new_id = &known[new_label].id;
            Some(TestRow {
                label,
                id: &known[label].id,
                new_label,
                new_id,
                edit: edits.iter().find(|edit| edit.is_of(new_id)).map(|edit| edit.effect),
                is_unit: known[label].status == TestStatus::Unloaded,
                base,
                candidate,
                held,
                red: either(Trial::Red, new_label, label).unwrap_or(base),
            })
        };
        let arrived: std::collections::HashSet<_> = moves.values().collect();
        known
            .keys()
            .filter(|label| !arrived.contains(label))
            .filter_map(|label| row(label))
            .collect()
    }

    /// Whether some test both passed and failed in one trial.
    pub fn has_flaky_test(&self) -> bool {
        self.rows()
            .iter()
            .any(|row| Trial::ALL.iter().any(|it| row.seen(*it).state == TestState::Flaky))
    }

    /// Maps the old label of each moved test to its new label. A test that is missing from the
    /// candidate is paired with a new test of the same name, or of the name that follows from a
    /// rename in the source.
    fn moves(&self) -> HashMap<&'a str, &'a str> {
        let only_in = |one: Trial, other: Trial| {
            let tests = self.on(one).tests().filter(|(_, it)| it.status != TestStatus::Unloaded);
            tests
                .filter(move |(label, _)| !self.on(other).has(label))
                .map(|(label, it)| (label.as_str(), &it.id))
        };
        let mut arrivals: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (label, id) in only_in(Trial::Candidate, Trial::Base) {
            arrivals.entry(stable_name(id)).or_default().push((label, id));
        }
        let renames = &self.evidence.change.renames;
        let paired = only_in(Trial::Base, Trial::Candidate).filter_map(|(label, id)| {
            let name =
                Some(stable_name(id)).filter(|it| arrivals.contains_key(it)).or_else(|| {
                    let mut others = arrivals.iter().filter(|_| !renames.is_empty());
                    let renamed = others.find(|(_, all)| {
                        all.iter().any(|(_, new)| follows_rename(id, new, renames))
                    });
                    renamed.map(|(name, _)| name.clone())
                })?;
            let same_name = arrivals.get_mut(&name)?;
            let nearest =
                (0..same_name.len()).max_by_key(|&at| location_similarity(id, same_name[at].1))?;
            Some((label, same_name.remove(nearest).0))
        });
        paired.collect()
    }

    /// The candidate's labels of the tests that may prove the change. A check with no per-test
    /// results, or a must-pass check, may count as one such test.
    pub fn red_to_green(&self) -> Vec<&'a str> {
        let mut rows = self.rows();
        rows.retain(|row| row.is_red_to_green() && !row.is_red_only_by_load_error());
        if rows.is_empty() && self.check.must_pass {
            rows.extend(Some(self.exit_row()).filter(TestRow::is_red_to_green));
        }
        rows.iter().map(|row| row.new_label).collect()
    }

    /// Whether any test, or the check as a whole, passes on the candidate.
    pub fn has_a_pass(&self) -> bool {
        let candidate = self.on(Trial::Candidate);
        match candidate.report() {
            Some(report) => report.counts().passed > 0,
            None => candidate.exit().state == TestState::Passed,
        }
    }

    /// The tests whose results in `trial` decide the verdict, and so are worth a retry. `None` if
    /// there are none.
    pub fn deciding_tests(&self, trial: Trial) -> Option<TestScope> {
        self.scope_of(trial, |row| {
            // If the old version of a test passes on both sources, retrying it cannot affect what
            // the new version proves.
            let is_settled = matches!(trial, Trial::Base | Trial::Held)
                && [row.base, row.held, row.candidate]
                    .iter()
                    .all(|it| it.state == TestState::Passed);
            !is_settled && Trial::ALL.iter().any(|&any| row.seen(any).state == TestState::Failed)
                || row.is_unit && trial == Trial::Base
                || row.is_red_to_green() && row.base.state != TestState::Passed
        })
    }

    /// The tests that fail on both the base and the candidate. `None` if there are none.
    pub fn old_failures(&self) -> Option<TestScope> {
        let any = self.has_per_test_results();
        self.scope_of(Trial::Base, |row| any && row.base.is_red() && row.candidate.is_red())
    }

    fn scope_of(&self, trial: Trial, wanted: impl Fn(&TestRow) -> bool) -> Option<TestScope> {
        let results = self.on(trial);
        let rows = self.rows().into_iter().filter(wanted);
        if !self.has_per_test_results() {
            // A check with no per-test results is rerun only if a finding or the proof depends on
            // its exit status.
            let candidate_fails = self.on(Trial::Candidate).exit().state == TestState::Failed;
            let matters = trial == Trial::Candidate || results.exit().is_red() != candidate_fails;
            return (rows.count() > 0 && results.first.is_some() && matters)
                .then_some(TestScope::All);
        }
        let labels =
            rows.flat_map(|row| [row.label, row.new_label]).filter(|it| !results.ran_alone(it));
        let ran = labels.filter_map(|label| results.report()?.tests.get_key_value(label));
        let tests: BTreeMap<_, _> = ran
            .filter(|(_, result)| result.status != TestStatus::Skipped)
            .map(|(label, result)| (label.clone(), result.id.file.clone()))
            .collect();
        (!tests.is_empty()).then_some(TestScope::Tests(tests))
    }

    /// Whether a retry on the base gave a different result from the cached one.
    pub fn contradicts_cache(&self) -> bool {
        let base = self.on(Trial::Base);
        base.first.is_some_and(|first| first.cached) && base.retry_disagrees()
    }

    /// The scope of the first attempt, if `trial` must repeat that attempt in full.
    pub fn to_repeat(&self, trial: Trial) -> Option<TestScope> {
        let results = self.on(trial);
        results.first.filter(|_| results.needs_repeat()).map(|first| first.scope.clone())
    }
}

/// The parts of an id that survive a move: the test's name, without the digits if it is a title in
/// prose, and its case.
fn stable_name(id: &TestId) -> (String, Option<&str>) {
    let is_title = id.case.is_none() && id.name.contains(' ');
    (id.name.replace(|letter: char| is_title && letter.is_ascii_digit(), ""), id.case.as_deref())
}

/// Whether `new` is `old` after one of the `renames` in the source, ignoring case, spaces and
/// underscores.
fn follows_rename(old: &TestId, new: &TestId, renames: &[(String, String)]) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "");
    let whole =
        |id: &TestId| plain(&format!("{}\0{}", id.name, id.case.as_deref().unwrap_or_default()));
    renames.iter().any(|(from, to)| whole(old).replace(&plain(from), &plain(to)) == whole(new))
}

/// How alike two tests' locations are: the length of the common suffix of their suites, then of
/// their paths.
fn location_similarity(one: &TestId, other: &TestId) -> (usize, usize) {
    let suites = one.suite.iter().rev().zip(other.suite.iter().rev()).take_while(|(a, b)| a == b);
    let [one, other] = [one, other].map(|id| id.file.as_deref().unwrap_or_default().bytes().rev());
    (suites.count(), one.zip(other).take_while(|(a, b)| a == b).count())
}
