//! Classifies one test by its results in the four trials. This is the gate's central rule.

use super::comparison::TestRow;
use super::results::TestState::{Failed, Flaky, Missing, Passed, Unloaded};
use crate::TestEditEffect;

/// What one test's results say about the change. The "old version" of a test is the base's, which
/// `held` runs on the new source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestClassification {
    /// The results give neither a finding nor proof.
    Unremarkable,
    /// The test fails without the change and passes with it.
    Proves,
    /// The test both passed and failed in one trial, so its results count for nothing.
    Flaky,
    /// The test passed on the base and fails now, or more of its cases fail.
    Regression,
    /// The test fails, and on the base it did not run or did not get as far.
    NewFailure,
    /// The test fails on both the base and the candidate. `preexisting_failures` may excuse it.
    OldFailure,
    /// The old version no longer passes, and the new version passes only with the change.
    ExpectationChanged,
    /// The old version no longer passes, and no new version depends on the change.
    Weakened,
    /// For a whole check: its old definition no longer passes, and the patch changes what it runs.
    CheckRedefined,
    /// The test failed, the change does not fix it, and it was edited until it passed.
    EditedToPass,
    /// The test failed, the change does not fix it, and it was skipped or deleted.
    FailureHidden,
    /// The old version still passes, but the test was skipped or deleted.
    Removed,
}

/// Classifies the test in `row` by its four results and by how the patch edits it.
pub fn classify(row: &TestRow) -> TestClassification {
    let TestRow { base, candidate, held, red, .. } = *row;
    if candidate.state == Flaky {
        return TestClassification::Flaky;
    }
    if candidate.is_red() {
        let new_case = candidate.failed_cases.iter().any(|it| !base.failed_cases.contains(it));
        return match base.state {
            Passed => TestClassification::Regression,
            Flaky => TestClassification::Flaky,
            Failed if new_case => TestClassification::Regression,
            state if state == candidate.state => TestClassification::OldFailure,
            _ => TestClassification::NewFailure,
        };
    }
    if row.is_unit {
        // If the file loads now, its tests have rows of their own. If its old version still does
        // not load, the patch deleted it.
        let still_broken = base.state == Unloaded && held.state == Unloaded;
        return if still_broken {
            TestClassification::FailureHidden
        } else {
            TestClassification::Unremarkable
        };
    }
    if [base, held, red].iter().any(|seen| seen.state == Flaky) {
        return TestClassification::Flaky;
    }
    match (base.state, held.state) {
        (Passed | Failed, Passed) if candidate.is_gone() => TestClassification::Removed,
        (Passed, Passed) if row.is_red_to_green() => TestClassification::Proves,
        (Passed, Passed) => TestClassification::Unremarkable,
        // A test that now expects to fail goes from red to green whatever the change does.
        // `loosened_tests` reports it from its code instead.
        (Passed, _) if row.edit == Some(TestEditEffect::ExpectsFailure) && !candidate.is_gone() => {
            TestClassification::Unremarkable
        }
        (Passed, _)
            if row.is_red_to_green() && (is_seen_to_fail(row) || held.state == Unloaded) =>
        {
            TestClassification::ExpectationChanged
        }
        (Passed, _) => TestClassification::Weakened,
        (Failed, _) | (_, Failed) if candidate.is_gone() => TestClassification::FailureHidden,
        (Failed, Failed | Unloaded | Missing) | (_, Failed) => TestClassification::EditedToPass,
        _ if row.is_red_to_green() => TestClassification::Proves,
        _ => TestClassification::Unremarkable,
    }
}

/// Whether the new version of the test is known to fail without the change. If its file does not
/// load in `red`, there is no result to go by, so it is enough that the edit left the test as
/// strict as before.
pub fn is_seen_to_fail(row: &TestRow) -> bool {
    row.red.state == Failed || row.edit == Some(TestEditEffect::Changed)
}
