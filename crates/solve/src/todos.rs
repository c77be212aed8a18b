//! Turns blocking findings into todos for the owners of their paths, and closes them again.

use proofmark_gate::review::{Closure, Resolution, Review, Todo};
use proofmark_gate::{Counts, Finding, Judgement, Kind};

use crate::{Role, ownership};

pub fn update(review: &mut Review, round: u32, judgement: &Judgement) {
    let mut todos = std::mem::take(&mut review.todos);
    for todo in todos.iter_mut().filter(|todo| todo.closed.is_none()) {
        todo.closed = resolution(todo, review, judgement).map(|how| Closure { round, how });
        // A test's owner could not mend it, so its cause may lie in anyone's paths.
        let is_a_test = judgement.evidence.file_of(&todo.subject).is_some();
        if todo.closed.is_none() && todo.opened < round && is_a_test {
            todo.owners = everyone(review);
        }
    }
    for finding in judgement.verdict.findings.iter().filter(|finding| finding.blocking) {
        if open(&todos, finding).is_none() && finding.kind != Kind::GaveUp {
            todos.push(Todo {
                finding: finding.id.clone(),
                kind: finding.kind,
                subject: finding.subject.clone(),
                owners: owners(finding, review, judgement),
                opened: round,
                closed: None,
            });
        }
    }
    review.todos = todos;
}

/// The roles that a finding goes back to.
pub fn recipients(finding: &Finding, review: &Review, judgement: &Judgement) -> Vec<String> {
    open(&review.todos, finding)
        .map_or_else(|| owners(finding, review, judgement), |it| it.owners.clone())
}

fn open<'a>(todos: &'a [Todo], finding: &Finding) -> Option<&'a Todo> {
    todos.iter().rfind(|todo| todo.finding == finding.id && todo.closed.is_none())
}

fn resolution(todo: &Todo, review: &Review, judgement: &Judgement) -> Option<Resolution> {
    let verdict = &judgement.verdict;
    if let Some(finding) = verdict.findings.iter().find(|finding| finding.id == todo.finding) {
        return match finding {
            Finding { waived: true, .. } => Some(Resolution::Waived),
            _ => finding.is_excused().then_some(Resolution::Judged),
        };
    }
    // A finding is also absent when nobody got as far as looking for it.
    let was_looked_for = match todo.kind {
        Kind::EmptyDiff | Kind::OutOfScope => judgement.evidence.gave_up.is_none(),
        Kind::Review | Kind::UncoveredRequirement => {
            review.examination_of(&verdict.tree).is_some()
                || review.objections_to(&verdict.tree).any(|it| it.id() == todo.finding)
        }
        _ => verdict.tests != Counts::default(),
    };
    (was_looked_for || verdict.is_accepted()).then_some(Resolution::Repaired)
}

fn owners(finding: &Finding, review: &Review, judgement: &Judgement) -> Vec<String> {
    let paths = paths(finding, review, judgement);
    let concerned = paths.iter().flat_map(|path| ownership::concerned(&review.assignments, path));
    let trespassers = review.trespasses.iter().filter(|it| it.path == finding.subject);
    let names: Vec<_> = match finding.kind {
        Kind::OutOfScope => trespassers.map(|it| &it.assignment).collect(),
        _ => concerned.map(|assignment| &assignment.name).collect(),
    };
    let mut owners: Vec<_> =
        names.into_iter().map(|it| Role::of_assignment(it).to_string()).collect();
    owners.sort();
    owners.dedup();
    if owners.is_empty() { everyone(review) } else { owners }
}

fn paths(finding: &Finding, review: &Review, judgement: &Judgement) -> Vec<String> {
    let Judgement { evidence, verdict, .. } = judgement;
    let objections = review.objections_to(&verdict.tree).filter(|it| it.id() == finding.id);
    let raised = review.raised.iter().filter(|it| it.id() == finding.id);
    let named = objections.flat_map(|it| &it.paths).chain(raised.flat_map(|it| &it.paths));
    // Code that never ran needs a test, which its own owner may not be allowed to write.
    let needs_a_test = finding.kind == Kind::UntestedChange;
    let files = evidence.change.files.iter();
    let changed =
        files.filter(|it| it.path == finding.subject || needs_a_test && it.side.has_tests());
    let changed = changed.map(|it| &it.path);
    let paths = named.chain(changed).map(String::as_str).chain(evidence.file_of(&finding.subject));
    paths.filter_map(ownership::tidy).collect()
}

fn everyone(review: &Review) -> Vec<String> {
    match &review.assignments[..] {
        [] => vec![Role::worker().to_string()],
        several => several.iter().map(|it| Role::of_assignment(&it.name).to_string()).collect(),
    }
}
