//! Turns each test's classification into a finding with a message.

use std::collections::BTreeMap;

use tracing::debug;

use super::classify_test::TestClassification;
use super::comparison::{CheckComparison, TestRow};
use super::preexisting_failures::{stable_reason, why_not_excused};
use super::results::{TestObservation, TestState};
use crate::{Finding, FindingKind, TestResult, Trial};

/// One finding for each test that needs one, except that the tests of a file that no longer loads
/// share a single finding.
pub fn of_tests(
    check: &CheckComparison,
    classified: &[(&TestRow, TestClassification)],
) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut unrunnable: BTreeMap<(FindingKind, &str), Vec<&TestRow>> = BTreeMap::new();
    for &(row, class) in classified {
        let Some(finding) = of_row(check, row, class) else { continue };
        let trial = if row.candidate.is_red() { Trial::Candidate } else { Trial::Held };
        let shares_cause = row.seen(trial).state == TestState::Unloaded && !row.candidate.is_gone();
        match shares_cause && !row.is_unit && row.base.state == TestState::Passed {
            true => unrunnable
                .entry((finding.kind, row.file().unwrap_or(&check.check.command)))
                .or_default()
                .push(row),
            false => found.push(finding),
        }
    }
    for ((kind, file), rows) in unrunnable {
        let ids = list_briefly(&rows.iter().map(|row| row.label).collect::<Vec<_>>());
        let (detail, seen) = match kind {
            FindingKind::Regression => ("It no longer loads", rows[0].candidate),
            FindingKind::TestWeakened => (
                "Its old form does not load with the change, and its new form needs no change",
                rows[0].held,
            ),
            _ => (
                "Its old form does not load with the change, so it could not be compared",
                rows[0].held,
            ),
        };
        // Drop the file's own "does not load" finding, which would say the same thing.
        found.retain(|it| {
            kind != FindingKind::Regression
                || it.kind != FindingKind::CheckFailed
                || it.subject != file
        });
        found.push(
            Finding::new(kind, file, format!("{detail}. It held {ids}.")).with_output(seen.output),
        );
    }
    found
}

/// The finding for one classified test, if it needs one.
pub fn of_row(
    check: &CheckComparison,
    row: &TestRow,
    class: TestClassification,
) -> Option<Finding> {
    let now = match row.candidate.state {
        TestState::Skipped => "it is now skipped",
        TestState::Missing => "it is gone",
        _ if row.red.state == TestState::Unloaded => {
            "its edited form does not even load without the change, which shows nothing"
        }
        _ => "its edited form passes without the change too",
    };
    let old_form = match row.held.state {
        TestState::Skipped => "is skipped",
        TestState::Missing => "does not run",
        _ => "fails",
    };
    let (kind, detail, seen): (_, String, TestObservation) = match class {
        TestClassification::Unremarkable | TestClassification::Proves => return None,
        TestClassification::Flaky => {
            let flaky =
                Trial::ALL.into_iter().find(|&it| row.seen(it).state == TestState::Flaky)?;
            let detail = format!(
                "It both passed and failed in the `{flaky}` trial, so it counts for nothing."
            );
            (FindingKind::Flaky, detail, row.seen(flaky))
        }
        TestClassification::Regression if row.base.is_red() => (
            FindingKind::Regression,
            "More of its cases fail than on the base.".into(),
            row.candidate,
        ),
        TestClassification::Regression => {
            (FindingKind::Regression, "It passed on the base and fails now.".into(), row.candidate)
        }
        TestClassification::NewFailure if row.is_unit => {
            (FindingKind::CheckFailed, "It does not load.".into(), row.candidate)
        }
        TestClassification::NewFailure => {
            (FindingKind::CheckFailed, "It fails on the candidate.".into(), row.candidate)
        }
        TestClassification::OldFailure => match why_not_excused(check, row) {
            Some(reason) => {
                debug!(test = row.label, reason, "an old failure is not excused");
                (FindingKind::CheckFailed, reason, row.candidate)
            }
            None if stable_reason(row.base.reason()) != stable_reason(row.candidate.reason()) => {
                let detail = format!(
                    "It fails without the change too, but differently: {}",
                    row.base.reason()
                );
                (FindingKind::PreexistingFailure, detail, row.candidate)
            }
            None => (
                FindingKind::PreexistingFailure,
                "It fails with the change and without it.".into(),
                row.candidate,
            ),
        },
        TestClassification::ExpectationChanged => {
            let detail = format!(
                "Its old form {old_form} with the change, and it was edited to expect the new behaviour."
            );
            (FindingKind::ExpectationChanged, detail, row.held)
        }
        TestClassification::Weakened if only_lacked_set_up(check, row) => {
            let detail = "Its old form crashes with the change. It passes with the lines that were added to it, and loses none.";
            (FindingKind::ExpectationChanged, detail.into(), row.held)
        }
        TestClassification::Weakened => {
            let detail = format!(
                "Behaviour changed: it passed on the base, its old form {old_form} with the change, and {now}."
            );
            (FindingKind::TestWeakened, detail, row.held)
        }
        TestClassification::CheckRedefined => {
            let detail =
                "Its old definition fails with the change, and the patch edits what it runs.";
            (FindingKind::TestWeakened, detail.into(), row.held)
        }
        TestClassification::EditedToPass => {
            let detail =
                "Its old form still fails. It was edited until it passed, which proves nothing.";
            (FindingKind::ExpectationChanged, detail.into(), row.held)
        }
        TestClassification::FailureHidden => {
            let seen = if row.held.is_red() { row.held } else { row.base };
            (
                FindingKind::TestWeakened,
                format!("It fails, the change does not fix it, and {now}."),
                seen,
            )
        }
        TestClassification::Removed => (
            FindingKind::TestRemoved,
            format!("Its old form still passes, but {now}."),
            row.candidate,
        ),
    };
    Some(Finding::new(kind, row.label, detail).with_output(seen.output))
}

/// Whether a test that fills in the source's private structures by hand, as C tests often do, only
/// had to fill in more. Its old form crashes, where a weakened test's would fail an assertion.
fn only_lacked_set_up(check: &CheckComparison, row: &TestRow) -> bool {
    check.evidence.change.only_adds_to_tests
        && row.candidate.state == TestState::Passed
        && row.held.reason() == TestResult::SEGFAULT
}

/// Lists the first ten of `names`, followed by a count of the rest.
pub fn list_briefly(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 10;
    let listed = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
