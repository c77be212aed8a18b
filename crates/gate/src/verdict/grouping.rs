//! Merges the findings about removed or weakened tests that have one cause, so that dropping a
//! feature takes one waiver.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::comparison::{CheckComparison, TestRow};
use super::preexisting_failures::stable_reason;
use super::test_findings::list_briefly;
use crate::text::pattern;
use crate::{Finding, FindingId, FindingKind};

/// Replaces each set of findings with one cause by a single finding. A finding that is waived or
/// ruled on by its own id stays apart.
pub fn by_cause(check: &CheckComparison, rows: &[TestRow], findings: Vec<Finding>) -> Vec<Finding> {
    let evidence = check.evidence;
    let is_settled = |id: &FindingId| {
        let mut rulings = evidence.review.iter().flat_map(|review| &review.rulings);
        evidence.plan.waivers.contains(id) || rulings.any(|it| it.finding == *id)
    };
    let (mut others, mut groups) = (Vec::new(), Vec::<Vec<(&TestRow, Finding)>>::new());
    for finding in findings {
        let can_group =
            matches!(finding.kind, FindingKind::TestWeakened | FindingKind::TestRemoved)
                && !is_settled(&finding.id);
        let Some(row) =
            can_group.then(|| rows.iter().find(|row| row.label == finding.subject)).flatten()
        else {
            others.push(finding);
            continue;
        };
        let is_linked = |(other, it): &(&TestRow, Finding)| {
            it.kind == finding.kind && share_a_cause(row, other)
        };
        let mut group: Vec<_> =
            groups.extract_if(.., |group| group.iter().any(is_linked)).flatten().collect();
        group.push((row, finding));
        groups.push(group);
    }
    others
        .extend(groups.into_iter().map(|group| merge(group.into_iter().map(|it| it.1).collect())));
    others
}

/// Two tests share a cause if they fail with the same kind of error, and are cases or copies of one
/// test, miss the same name, or are in one file and share a suite or a word of their names.
fn share_a_cause(one: &TestRow, other: &TestRow) -> bool {
    let [reason, other_reason] = [one, other].map(|row| row.held.reason());
    let error_type = |reason: &str| match stable_reason(reason).split_once(':') {
        Some((start, _))
            if !start.to_lowercase().contains("assert") && start.ends_with("Error") =>
        {
            Some(start.to_owned())
        }
        _ => None,
    };
    let is_same_file =
        one.id.file == other.id.file && (one.id.file.is_some() || one.id.suite == other.id.suite);
    let is_related = is_same_file
        && (!one.id.suite.is_empty() && one.id.suite == other.id.suite
            || !topics(one).is_disjoint(&topics(other)));
    one.base.state == other.base.state
        && one.held.state == other.held.state
        && error_type(reason) == error_type(other_reason)
        && (one.id.name == other.id.name
            || is_related
            || reason == other_reason && error_type(reason).is_some())
}

/// The words of a test's name that say what it is about.
fn topics(row: &TestRow) -> HashSet<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z][a-z]{3,}"));
    const FILLERS: [&str; 9] =
        ["test", "should", "when", "with", "without", "returns", "works", "that", "does"];
    let words = WORD.find_iter(&row.id.name).map(|it| it.as_str().to_lowercase());
    words.filter(|it| !FILLERS.contains(&it.as_str())).collect()
}

fn merge(mut group: Vec<Finding>) -> Finding {
    if group.len() == 1 {
        return group.remove(0);
    }
    group.sort_by(|a, b| a.subject.cmp(&b.subject));
    let tests: Vec<_> = group.iter().map(|it| it.subject.clone()).collect();
    let (first, more) = (&group[0], group.len() - 1);
    let mut details: Vec<(&str, Vec<&str>)> = Vec::new();
    for Finding { subject, detail, .. } in &group {
        match details.iter_mut().find(|it| it.0 == detail) {
            Some((_, same)) => same.push(subject),
            None => details.push((detail, vec![subject])),
        }
    }
    let details = details
        .iter()
        .map(|(detail, tests)| format!("{detail} This holds for {}.", list_briefly(tests)));
    let outputs: String =
        group.iter().map(|it| format!("{}: {}\n\n", it.subject, it.output)).collect();
    let subject = format!("{} and {more} more", first.subject);
    // The id depends on every test, so a waiver stops working when the group gains one.
    let id = FindingId::new(first.kind, &tests.join("\n"));
    Finding {
        id,
        tests,
        ..Finding::new(first.kind, subject, Vec::from_iter(details).join(" ")).with_output(&outputs)
    }
}
