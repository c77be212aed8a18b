//! Classifies one test by its results in the four trials. This is the gate's central rule.

use super::comparison::Row;
use super::results::State::{Failed, Flaky, Missing, Passed, Unloaded};
use crate::Effect;

/// What one test's results say about the change. The "old version" of a test is the base's, which
/// `held` runs on the new source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Nothing,
    /// The test fails without the change and passes with it.
    Proves,
    Unsteady,
    /// The test passed on the base and fails now, or more of its cases fail.
    Broken,
    /// The test fails, and on the base it did not run or did not get as far.
    NewFailure,
    OldFailure,
    /// The old version no longer passes, and the new version passes only with the change.
    Reexpected,
    /// The old version no longer passes, and no new version depends on the change.
    Weakened,
    /// For a whole check: its old definition no longer passes, and the patch changes what it runs.
    Redefined,
    /// The test failed, the change does not fix it, and it was edited until it passed.
    EditedToPass,
    /// The test failed, the change does not fix it, and it was skipped or deleted.
    Hidden,
    /// The old version still passes, but the test was skipped or deleted.
    Removed,
}

pub fn rule(row: &Row) -> Ruling {
    let Row { base, candidate, held, red, .. } = *row;
    if candidate.state == Flaky {
        return Ruling::Unsteady;
    }
    if candidate.is_red() {
        let new_case = candidate.failed_cases.iter().any(|it| !base.failed_cases.contains(it));
        return match base.state {
            Passed => Ruling::Broken,
            Flaky => Ruling::Unsteady,
            Failed if new_case => Ruling::Broken,
            state if state == candidate.state => Ruling::OldFailure,
            _ => Ruling::NewFailure,
        };
    }
    if row.is_unit {
        // If the file loads now, its tests have rows of their own. If its old version still does
        // not load, the patch deleted it.
        let still_broken = base.state == Unloaded && held.state == Unloaded;
        return if still_broken { Ruling::Hidden } else { Ruling::Nothing };
    }
    if [base, held, red].iter().any(|seen| seen.state == Flaky) {
        return Ruling::Unsteady;
    }
    match (base.state, held.state) {
        (Passed | Failed, Passed) if candidate.is_gone() => Ruling::Removed,
        (Passed, Passed) if row.goes_green() => Ruling::Proves,
        (Passed, Passed) => Ruling::Nothing,
        // A test that now expects to fail goes from red to green whatever the change does.
        // `loosened_tests` reports it from its code instead.
        (Passed, _) if row.edit == Some(Effect::ExpectsFailure) && !candidate.is_gone() => {
            Ruling::Nothing
        }
        (Passed, _) if row.goes_green() && (is_seen_to_fail(row) || held.state == Unloaded) => {
            Ruling::Reexpected
        }
        (Passed, _) => Ruling::Weakened,
        (Failed, _) | (_, Failed) if candidate.is_gone() => Ruling::Hidden,
        (Failed, Failed | Unloaded | Missing) | (_, Failed) => Ruling::EditedToPass,
        _ if row.goes_green() => Ruling::Proves,
        _ => Ruling::Nothing,
    }
}

/// Whether the new version of the test is known to fail without the change. If its file does not
/// load in `red`, there is no result to go by, so it is enough that the edit left the test as
/// strict as before.
pub fn is_seen_to_fail(row: &Row) -> bool {
    row.red.state == Failed || row.edit == Some(Effect::Changed)
}
