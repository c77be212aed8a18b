//! Compares a static check's diagnostics with the base's, and reports the new ones.

use std::collections::HashMap;
use std::hash::Hash;

use super::VerdictBuilder;
use super::test_findings::list_briefly;
use crate::{
    BrokenImport, Diagnostic, Evidence, Finding, FindingKind, StaticCheck, StaticCheckResult,
};

pub fn judge(evidence: &Evidence, builder: &mut VerdictBuilder) {
    let checks = &evidence.plan.static_checks;
    let results =
        || evidence.static_checks.iter().filter_map(|it| Some((checks.get(it.check)?, it)));
    results().for_each(|(check, result)| judge_one(check, result, builder));
    // A type checker may be set to read only some files. So its silence does not excuse an import,
    // but its complaint is not repeated.
    let is_reported = |import: &&BrokenImport| {
        let mut reported = results().flat_map(|(_, it)| it.candidate.iter().flatten());
        reported.any(|it| it.file == import.file && it.line == import.line)
    };
    let unreported = evidence.change.broken_imports.iter().filter(|it| !is_reported(it));
    builder.findings.extend(unreported.map(|BrokenImport { file, line, name, from }| {
        let what = name
            .as_ref()
            .map_or(format!("{from}, which"), |name| format!("`{name}` from {from}, which"));
        let detail = format!("Line {line} imports {what} the patch deletes or renames.");
        Finding::new(FindingKind::BrokenImport, file, detail)
    }));
}

fn judge_one(
    StaticCheck { tool, command, .. }: &StaticCheck,
    result: &StaticCheckResult,
    builder: &mut VerdictBuilder,
) {
    let (candidate, base) = match (&result.candidate, &result.base) {
        (Some(candidate), Some(base)) => (candidate, base),
        (Some(clean), None) if clean.is_empty() => return,
        (None, Some(_)) => {
            let detail = "It works on the base, and fails on the candidate without naming a line.";
            let finding = Finding::new(FindingKind::StaticError, command, detail);
            return builder.findings.push(Finding { blocking: false, ..finding });
        }
        (_, None) => {
            return builder.notes.push(format!(
                "`{command}` does not work on the base, so {tool} was not compared. The receipt's `lint_base` log says why."
            ));
        }
    };
    let (new, was_clean) = (new_diagnostics(base, candidate), base.iter().all(|it| !it.is_error));
    for in_file in new.chunk_by(|a, b| a.file == b.file) {
        let (first, has_error) = (
            in_file[0],
            in_file.iter().any(|it| it.is_error && !is_about_a_new_library(it, result)),
        );
        let first = in_file.iter().find(|it| it.is_error).unwrap_or(&first);
        let more = if in_file.len() > 1 {
            format!(" (and {} more)", in_file.len() - 1)
        } else {
            String::new()
        };
        let mut detail = format!(
            "New from {tool}, on line {}{more}: {}.",
            first.line,
            first.message.trim_end_matches('.')
        );
        if has_error && !was_clean {
            detail += " It does not block, since the base has errors too.";
        }
        if !result.changed_settings.is_empty() {
            detail += &format!(
                " The base's settings were used, not the patch's {}.",
                list_briefly(&result.changed_settings)
            );
        }
        let lines: String =
            in_file.iter().map(|it| format!("{}:{}: {}\n", it.file, it.line, it.message)).collect();
        let finding =
            Finding::new(FindingKind::StaticError, &first.file, detail).with_output(&lines);
        // Two tools may complain of one file, and each finding needs an id of its own.
        let id = crate::FindingId::new(FindingKind::StaticError, &format!("{tool} {}", first.file));
        builder.findings.push(Finding { id, blocking: has_error && was_clean, ..finding });
    }
}

/// Whether mypy only misses a library's types, which a patch rightly excuses in mypy's settings when
/// it adds the library.
fn is_about_a_new_library(diagnostic: &Diagnostic, result: &StaticCheckResult) -> bool {
    !result.changed_settings.is_empty()
        && ["[import]", "[import-untyped]", "[import-not-found]"]
            .iter()
            .any(|it| diagnostic.message.ends_with(it))
}

/// Those of `candidate` that `base` does not have. Line numbers are ignored: a diagnostic is old if
/// its line moved, even to another file, or if its line was edited and the message stayed.
pub fn new_diagnostics<'d>(
    base: &'d [Diagnostic],
    candidate: &'d [Diagnostic],
) -> Vec<&'d Diagnostic> {
    // Some messages name other lines, as in "redefinition from line 3".
    let message =
        |it: &Diagnostic| (it.is_error, it.message.replace(|it: char| it.is_ascii_digit(), ""));
    let (mut old, mut new) = (Vec::from_iter(base), Vec::from_iter(candidate));
    pair_off(&mut old, &mut new, |it| (&it.file, &it.source, it.is_error, &it.message));
    pair_off(&mut old, &mut new, |it| (&it.source, message(it)));
    pair_off(&mut old, &mut new, |it| (&it.file, message(it)));
    // A renamed function or type changes the messages that quote it.
    pair_off(&mut old, &mut new, |it| {
        (&it.file, it.is_error, if it.source.is_empty() { &it.message } else { &it.source })
    });
    new
}

/// Removes from both lists each pair of diagnostics with the same `key`.
fn pair_off<'d, K: Hash + Eq>(
    old: &mut Vec<&'d Diagnostic>,
    new: &mut Vec<&'d Diagnostic>,
    key: impl Fn(&'d Diagnostic) -> K,
) {
    let mut unpaired: HashMap<K, Vec<&Diagnostic>> = HashMap::new();
    old.drain(..).for_each(|it| unpaired.entry(key(it)).or_default().push(it));
    new.retain(|it| unpaired.get_mut(&key(it)).and_then(Vec::pop).is_none());
    old.extend(unpaired.into_values().flatten());
    old.sort();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_is_followed_when_its_line_moves_or_is_edited() {
        let list = |items: &[(&str, usize, &str, &str)]| {
            Vec::from_iter(items.iter().map(|&(file, line, source, message)| Diagnostic {
                file: file.into(),
                line,
                is_error: true,
                message: message.into(),
                source: source.into(),
            }))
        };
        let base = list(&[("a.py", 3, "f(x)", "no x")]);
        for (candidate, new_lines) in [
            (&[("a.py", 9, "f(x)", "no x")][..], &[][..]),
            (&[("b.py", 1, "f(x)", "no x")], &[]),
            (&[("a.py", 3, "g(x)", "no x")], &[]),
            (&[("a.py", 1, "g(x)", "no x"), ("a.py", 4, "f(x)", "no x")], &[1]),
            (&[("a.py", 3, "f(y)", "no y")], &[3]),
            (&[("b.py", 7, "g(x)", "no x")], &[7]),
        ] {
            let candidate = list(candidate);
            let found = Vec::from_iter(new_diagnostics(&base, &candidate).iter().map(|it| it.line));
            assert_eq!(found, new_lines, "{candidate:?}");
        }
    }
}
