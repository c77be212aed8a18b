//! The rule for one test.

use super::comparison::Row;
use super::results::State::{Failed, Flaky, Missing, Passed, Unloaded};
use crate::Effect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Nothing,
    /// It fails without the change and passes with it.
    Proves,
    Unsteady,
    /// It passed, and now fails.
    Broken,
    /// It fails, and did not run before.
    NewFailure,
    OldFailure,
    /// Its old form no longer passes, and its new form passes only with the change.
    Reexpected,
    /// Its old form no longer passes, and no new form depends on the change.
    Weakened,
    /// A whole check's old definition no longer passes, and its new one runs other things.
    Redefined,
    /// It failed, the change does not fix it, and it was edited until it passed.
    EditedToPass,
    /// It failed, the change does not fix it, and it was skipped or deleted.
    Hidden,
    /// It still passes in its old form, but was skipped or deleted.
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
        // A file that loads again has rows for its tests. One that still cannot was deleted.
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
        // It would go from red to green whatever the change did, so it is a finding by its text.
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

/// A file that does not load in `red` shows nothing of its tests. For one that is as strict as it
/// was, its text has to do.
pub fn is_seen_to_fail(row: &Row) -> bool {
    row.red.state == Failed || row.edit == Some(Effect::Changed)
}
