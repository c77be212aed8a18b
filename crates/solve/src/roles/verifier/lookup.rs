//! Looks up the tests and the lines of the diff that a verifier names.

use proofmark_gate::{Judgement, TestStatus};
use proofmark_repo::{DiffLine, FileDiff, LineKind};

/// The label of the test that `id` names. An id without its parameters stands for one of that test's
/// cases, and one that proves the change if there is any.
pub fn test_label(judgement: &Judgement, id: &str) -> String {
    let labels = passing_tests(judgement);
    let is_a_case = |label: &&str| {
        let parameters = label.strip_prefix(id).map(str::trim_start);
        parameters.is_some_and(|it| it.starts_with(['[', '(', '/']))
    };
    let proving = judgement.verdict.proof.iter().map(|it| it.subject.as_str());
    proving.chain(labels).find(|label| *label == id || is_a_case(label)).unwrap_or(id).into()
}

/// The passing test whose label is most like `id`, unless one has exactly that label.
pub fn nearest_test<'a>(judgement: &'a Judgement, id: &str) -> Option<&'a str> {
    let likeness = |label: &&str| strsim::sorensen_dice(label, id);
    let labels = passing_tests(judgement).into_iter();
    labels.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|it| *it != id)
}

fn passing_tests(Judgement { evidence, verdict, .. }: &Judgement) -> Vec<&str> {
    let runs = evidence.executions.iter().filter(|it| it.tree == verdict.tree);
    let results = runs.flat_map(|it| &it.report).flat_map(|report| &report.tests);
    let passed = results.filter(|(_, result)| result.status == TestStatus::Passed);
    passed.map(|(label, _)| label.as_str()).collect()
}

/// Whether the diff of `path` contains each of `lines`, and adds or removes at least one of them.
pub fn is_in_the_diff(files: &[FileDiff], path: &str, lines: &str) -> bool {
    let diff = files.iter().filter(|file| file.path == path).flat_map(|file| &file.lines);
    let diff = diff.filter(|line| !matches!(line.kind, LineKind::Hunk | LineKind::FileHeader));
    let is_changed = |cited: &str| {
        let is_it = |line: &&DiffLine| {
            line.text().trim() == cited || line.bytes.trim_ascii() == cited.as_bytes()
        };
        diff.clone().filter(is_it).map(|line| line.kind != LineKind::Context).max()
    };
    let cited = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    cited.map(is_changed).collect::<Option<Vec<_>>>().is_some_and(|changed| changed.contains(&true))
}

/// The changed line, and its file, that is most like the first of `lines`.
pub fn nearest_line(files: &[FileDiff], lines: &str) -> Option<(String, String)> {
    let cited = lines.trim().lines().next()?;
    let changed = files.iter().flat_map(|file| {
        file.added().chain(file.removed()).map(|line| (&file.path, line.text().trim().to_owned()))
    });
    let likeness = |(_, text): &(_, String)| strsim::sorensen_dice(text, cited);
    let (path, text) = changed.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some((path.clone(), text))
}
