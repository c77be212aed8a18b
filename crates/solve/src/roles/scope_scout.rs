//! The scout that divides the task into assignments with disjoint paths.

use proofmark_gate::review::Assignment;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{ask_for_json, valid_unless};
use super::{Role, brief};
use crate::error::StepResult;
use crate::ownership;
use crate::role_session::RoleSession;
use crate::run_context::RunContext;

const MAX_ASSIGNMENTS: usize = 8;
const LONGEST_NAME: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Division")]
struct ScopeAnswer {
    assignments: Vec<Assignment>,
}

pub fn divide(context: &RunContext) -> StepResult<Vec<Assignment>> {
    let session = RoleSession::for_scout(context, Role::scout("scope"));
    ask_for_json(
        session,
        include_str!("scope_scout.md"),
        &brief::task(context),
        |answer: ScopeAnswer| {
            let mut assignments = answer.assignments;
            if !(1..=MAX_ASSIGNMENTS).contains(&assignments.len()) {
                return Ok(Err(vec![format!("There must be 1 to {MAX_ASSIGNMENTS} assignments.")]));
            }
            let paths = assignments.iter_mut().flat_map(|it| &mut it.paths);
            let mut problems: Vec<_> =
                paths.filter_map(|path| ownership::normalize_in_place(path).err()).collect();
            problems.extend(conflicts(&assignments));
            Ok(valid_unless(problems, assignments))
        },
    )
}

fn conflicts(assignments: &[Assignment]) -> Vec<String> {
    let mut problems = Vec::new();
    for (index, Assignment { name, paths, .. }) in assignments.iter().enumerate() {
        let is_plain = name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
            problems.push(format!(
                "{name:?} is not 1 to {LONGEST_NAME} lower-case letters, digits and hyphens."
            ));
        }
        if paths.is_empty() {
            problems.push(format!("`{name}` has no paths."));
        }
        let earlier = &assignments[..index];
        if earlier.iter().any(|other| other.name == *name) {
            problems.push(format!("Two assignments are named `{name}`."));
        }
        for path in paths {
            let others = ownership::overlapping(earlier, path);
            problems.extend(
                others.map(|it| format!("`{}` and `{name}` overlap in `{path}`.", it.name)),
            );
        }
    }
    let placed = ownership::waves(assignments).concat();
    let stuck = assignments.iter().enumerate().filter(|(index, _)| !placed.contains(index));
    problems.extend(stuck.map(|(_, it)| {
        format!(
            "`{}` can never start: its `after` names no assignment, or leads in a circle.",
            it.name
        )
    }));
    problems
}
