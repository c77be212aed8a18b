//! Turns each test's classification into a finding with a message.

use std::collections::BTreeMap;

use super::comparison::{Comparison, Row};
use super::excuses::{doubt, shape};
use super::results::{Seen, State};
use super::test::Ruling;
use crate::{Finding, Kind, Trial};

/// One finding for each test that needs one, except that the tests of a file that no longer loads
/// share a single finding.
pub fn of_tests(check: &Comparison, ruled: &[(&Row, Ruling)]) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut unrunnable: BTreeMap<(Kind, &str), Vec<&Row>> = BTreeMap::new();
    for &(row, ruling) in ruled {
        let Some(finding) = of_row(check, row, ruling) else { continue };
        let trial = if row.candidate.is_red() { Trial::Candidate } else { Trial::Held };
        let shares_cause = row.seen(trial).state == State::Unloaded && !row.candidate.is_gone();
        match shares_cause && !row.is_unit && row.base.state == State::Passed {
            true => unrunnable
                .entry((finding.kind, row.file().unwrap_or(&check.check.command)))
                .or_default()
                .push(row),
            false => found.push(finding),
        }
    }
    for ((kind, file), rows) in unrunnable {
        let ids = some_of(&rows.iter().map(|row| row.label).collect::<Vec<_>>());
        let (detail, seen) = match kind {
            Kind::Regression => ("It no longer loads", rows[0].candidate),
            Kind::TestWeakened => (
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
            kind != Kind::Regression || it.kind != Kind::CheckFailed || it.subject != file
        });
        found.push(
            Finding::new(kind, file, format!("{detail}. It held {ids}.")).with_output(seen.output),
        );
    }
    found
}

pub fn of_row(check: &Comparison, row: &Row, ruling: Ruling) -> Option<Finding> {
    let now = match row.candidate.state {
        State::Skipped => "it is now skipped",
        State::Missing => "it is gone",
        _ if row.red.state == State::Unloaded => {
            "its edited form does not even load without the change, which shows nothing"
        }
        _ => "its edited form passes without the change too",
    };
    let old_form = match row.held.state {
        State::Skipped => "is skipped",
        State::Missing => "does not run",
        _ => "fails",
    };
    let (kind, detail, seen): (_, String, Seen) = match ruling {
        Ruling::Nothing | Ruling::Proves => return None,
        Ruling::Unsteady => {
            let flaky = Trial::ALL.into_iter().find(|&it| row.seen(it).state == State::Flaky)?;
            let detail = format!(
                "It both passed and failed in the `{flaky}` trial, so it counts for nothing."
            );
            (Kind::Flaky, detail, row.seen(flaky))
        }
        Ruling::Broken if row.base.is_red() => {
            (Kind::Regression, "More of its cases fail than on the base.".into(), row.candidate)
        }
        Ruling::Broken => {
            (Kind::Regression, "It passed on the base and fails now.".into(), row.candidate)
        }
        Ruling::NewFailure if row.is_unit => {
            (Kind::CheckFailed, "It does not load.".into(), row.candidate)
        }
        Ruling::NewFailure => {
            (Kind::CheckFailed, "It fails on the candidate.".into(), row.candidate)
        }
        Ruling::OldFailure => match doubt(check, row) {
            Some(doubt) => (Kind::CheckFailed, doubt, row.candidate),
            None if shape(row.base.reason()) != shape(row.candidate.reason()) => {
                let detail = format!(
                    "It fails without the change too, but differently: {}",
                    row.base.reason()
                );
                (Kind::PreexistingFailure, detail, row.candidate)
            }
            None => (
                Kind::PreexistingFailure,
                "It fails with the change and without it.".into(),
                row.candidate,
            ),
        },
        Ruling::Reexpected => {
            let detail = format!(
                "Its old form {old_form} with the change, and it was edited to expect the new behaviour."
            );
            (Kind::ExpectationChanged, detail, row.held)
        }
        Ruling::Weakened => {
            let detail = format!(
                "Behaviour changed: it passed on the base, its old form {old_form} with the change, and {now}."
            );
            (Kind::TestWeakened, detail, row.held)
        }
        Ruling::Redefined => {
            let detail =
                "Its old definition fails with the change, and the patch edits what it runs.";
            (Kind::TestWeakened, detail.into(), row.held)
        }
        Ruling::EditedToPass => {
            let detail =
                "Its old form still fails. It was edited until it passed, which proves nothing.";
            (Kind::ExpectationChanged, detail.into(), row.held)
        }
        Ruling::Hidden => {
            let seen = if row.held.is_red() { row.held } else { row.base };
            (Kind::TestWeakened, format!("It fails, the change does not fix it, and {now}."), seen)
        }
        Ruling::Removed => {
            (Kind::TestRemoved, format!("Its old form still passes, but {now}."), row.candidate)
        }
    };
    Some(Finding::new(kind, row.label, detail).with_output(seen.output))
}

/// Lists the first ten of `names`, followed by a count of the rest.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 10;
    let listed = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
