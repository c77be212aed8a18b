//! Findings for existing tests whose assertions were loosened, even if every test still passes.

use std::path::Path;

use super::comparison::TestRow;
use super::results::TestState;
use crate::evidence::is_same_test_file;
use crate::{Finding, FindingKind, TestEdit, TestEditEffect, TestId};

impl TestEdit {
    pub(super) fn is_of(&self, id: &TestId) -> bool {
        // Cargo reports a test under its target's root file, so the test's own file shows only as a
        // module name in its suite.
        let module = || {
            let file = Path::new(&self.file);
            let own = if file.ends_with("mod.rs") {
                file.parent()?.file_name()
            } else {
                file.file_stem()
            };
            own?.to_str()
        };
        id.name == self.name
            && id.suite.ends_with(&self.suite)
            && (id.file.as_ref().is_some_and(|it| is_same_test_file(&self.file, it))
                || id.suite.iter().any(|it| Some(&**it) == module())
                || id.file.is_none() && id.suite == self.suite)
    }
}

/// The finding for one edited test, if it needs one. `rows` are the test rows of all checks, and
/// `found` are the findings so far, which are not repeated.
pub fn finding(edit: &TestEdit, rows: &[TestRow], found: &[Finding]) -> Option<Finding> {
    let rows: Vec<_> = rows.iter().filter(|row| edit.is_of(row.new_id)).collect();
    let is_named = |row: &&TestRow| {
        found.iter().any(|it| it.kind == FindingKind::TestWeakened && it.is_about(row.label))
    };
    let is_gone = !rows.is_empty() && rows.iter().all(|row| row.candidate.is_gone());
    if is_gone || rows.iter().any(is_named) {
        return None;
    }
    let was_seen_to_fail =
        rows.iter().any(|row| row.red.state == TestState::Failed || row.candidate.is_red());
    let (kind, detail) = match edit.effect {
        TestEditEffect::Changed => return None,
        TestEditEffect::ExpectsFailure => {
            (FindingKind::TestWeakened, "It now expects its own assertion to fail.")
        }
        TestEditEffect::CannotFail if !was_seen_to_fail => {
            (FindingKind::TestWeakened, "It has no assertion left that can fail.")
        }
        TestEditEffect::CannotFail | TestEditEffect::Loosened => {
            (FindingKind::TestLoosened, "It lost or loosened an assertion.")
        }
    };
    let whole = rows.iter().find(|row| row.id.case.is_none()).map(|row| row.label.to_owned());
    let subject = whole.unwrap_or_else(|| {
        [&[edit.file.clone()][..], &edit.suite, std::slice::from_ref(&edit.name)]
            .concat()
            .join("::")
    });
    let quoted = |when: &str, lines: &[String]| {
        let (number, text) = lines.first()?.split_once(": ")?;
        Some(format!(
            " {when}, line {number}: `{text}`{}.",
            if lines.len() > 1 { ", and more" } else { "" }
        ))
    };
    let sides = [quoted("Before", &edit.old), quoted("Now", &edit.new)];
    let lines = [("-", &edit.old), ("+", &edit.new)]
        .map(|(mark, lines)| lines.iter().map(|it| format!("{mark} {it}\n")).collect::<String>());
    Some(
        Finding::new(
            kind,
            subject,
            detail.to_owned() + &sides.into_iter().flatten().collect::<String>(),
        )
        .with_output(&lines.concat()),
    )
}
