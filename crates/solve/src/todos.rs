//! Turns blocking findings into todos for the owners of their paths, and closes them again.

use proofmark_gate::review::Review;
use proofmark_gate::{Finding, FindingId, FindingKind, Judgement, TestCounts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Role, ownership};

/// A blocking finding that went back to the workers who own its paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    pub finding: FindingId,
    pub kind: FindingKind,
    pub subject: String,
    /// The roles that were asked to repair it.
    pub owners: Vec<String>,
    /// The first round whose verdict had the finding.
    pub opened: u32,
    pub closed: Option<TodoClosed>,
}

/// When and how a todo was closed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TodoClosed {
    pub round: u32,
    pub how: TodoResolution,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoResolution {
    /// The gate no longer reports the finding.
    Repaired,
    /// A verifier ruled that the finding need not block.
    Judged,
    /// The user waived the finding.
    Waived,
}

impl Todo {
    /// As in "opened in round 1, repaired in round 2".
    pub fn history(&self) -> String {
        let Some(TodoClosed { round, how }) = self.closed else {
            return format!("open since round {}", self.opened);
        };
        let how = match how {
            TodoResolution::Repaired => "repaired",
            TodoResolution::Judged => "judged",
            TodoResolution::Waived => "waived",
        };
        format!("opened in round {}, {how} in round {round}", self.opened)
    }
}

/// Closes the todos that this round's judgement settles, and opens one for each new blocker.
pub fn update(todos: &mut Vec<Todo>, review: &Review, round: u32, judgement: &Judgement) {
    for todo in todos.iter_mut().filter(|todo| todo.closed.is_none()) {
        todo.closed = resolution(todo, review, judgement).map(|how| TodoClosed { round, how });
        // The test's owner did not fix it in a round, so the cause may be in any worker's paths.
        let is_a_test = judgement.evidence.file_of(&todo.subject).is_some();
        if todo.closed.is_none() && todo.opened < round && is_a_test {
            todo.owners = everyone(review);
        }
    }
    for finding in judgement.verdict.findings.iter().filter(|finding| finding.blocking) {
        if open(todos, finding).is_none() && finding.kind != FindingKind::GaveUp {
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
}

/// The roles that a finding goes back to.
pub fn recipients(
    todos: &[Todo],
    finding: &Finding,
    review: &Review,
    judgement: &Judgement,
) -> Vec<String> {
    open(todos, finding).map_or_else(|| owners(finding, review, judgement), |it| it.owners.clone())
}

fn open<'a>(todos: &'a [Todo], finding: &Finding) -> Option<&'a Todo> {
    todos.iter().rfind(|todo| todo.finding == finding.id && todo.closed.is_none())
}

fn resolution(todo: &Todo, review: &Review, judgement: &Judgement) -> Option<TodoResolution> {
    let verdict = &judgement.verdict;
    if let Some(finding) = verdict.findings.iter().find(|finding| finding.id == todo.finding) {
        return match finding {
            Finding { waived: true, .. } => Some(TodoResolution::Waived),
            _ => finding.is_excused().then_some(TodoResolution::Judged),
        };
    }
    // A finding is also absent if the step that would find it never ran. That is no repair.
    let was_looked_for = match todo.kind {
        FindingKind::EmptyDiff | FindingKind::OutOfScope => judgement.evidence.gave_up.is_none(),
        FindingKind::Review | FindingKind::UncoveredRequirement => {
            review.report_for(&verdict.tree).is_some()
                || review.findings_for(&verdict.tree).any(|it| it.id() == todo.finding)
        }
        _ => verdict.tests != TestCounts::default(),
    };
    (was_looked_for || verdict.is_accepted()).then_some(TodoResolution::Repaired)
}

fn owners(finding: &Finding, review: &Review, judgement: &Judgement) -> Vec<String> {
    let paths = paths(finding, review, judgement);
    let overlapping =
        paths.iter().flat_map(|path| ownership::overlapping(&review.assignments, path));
    let edits = review.trespasses.iter().filter(|it| it.path == finding.subject);
    let names: Vec<_> = match finding.kind {
        FindingKind::OutOfScope => edits.map(|it| &it.assignment).collect(),
        _ => overlapping.map(|assignment| &assignment.name).collect(),
    };
    let mut owners: Vec<_> =
        names.into_iter().map(|it| Role::for_assignment(it).to_string()).collect();
    owners.sort();
    owners.dedup();
    if owners.is_empty() { everyone(review) } else { owners }
}

fn paths(finding: &Finding, review: &Review, judgement: &Judgement) -> Vec<String> {
    let Judgement { evidence, verdict, .. } = judgement;
    let objections = review.findings_for(&verdict.tree).filter(|it| it.id() == finding.id);
    let raised = review.raised.iter().filter(|it| it.id() == finding.id);
    let named = objections.flat_map(|it| &it.paths).chain(raised.flat_map(|it| &it.paths));
    // Untested code needs a test, and the test files may belong to another worker.
    let needs_a_test = finding.kind == FindingKind::UntestedChange;
    let files = evidence.change.files.iter();
    let changed =
        files.filter(|it| it.path == finding.subject || needs_a_test && it.side.has_tests());
    let changed = changed.map(|it| &it.path);
    let paths = named
        .chain(changed)
        .map(String::as_str)
        .chain(finding.subjects().filter_map(|it| evidence.file_of(it)));
    paths.filter_map(ownership::normalize).collect()
}

fn everyone(review: &Review) -> Vec<String> {
    match &review.assignments[..] {
        [] => vec![Role::worker().to_string()],
        several => several.iter().map(|it| Role::for_assignment(&it.name).to_string()).collect(),
    }
}
