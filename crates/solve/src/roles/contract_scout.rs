//! The scout that turns the task into a contract: a list of requirements, each quoting the task.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use proofmark_gate::review::{Contract, find_quote};
use regex::Regex;

use super::answer::{ask_for_json, valid_unless};
use super::{Role, brief};
use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::run_context::RunContext;

static LIST_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*([-*+•]|\d{1,3}[.)])\s+.*\w").expect("the pattern is valid"));

pub fn write_contract(context: &RunContext) -> StepResult<Contract> {
    let session = RoleSession::for_scout(context, Role::scout("contract"));
    ask_for_json(session, include_str!("contract_scout.md"), &brief::task(context), |contract| {
        Ok(valid_unless(problems(&contract, &context.request.task), contract))
    })
}

fn problems(contract: &Contract, task: &str) -> Vec<String> {
    let (mut problems, mut ids, mut quoted) = (Vec::new(), HashSet::new(), Vec::new());
    if contract.requirements.is_empty() {
        problems.push("It has no requirement.".into());
    }
    for requirement in contract.requirements.iter().filter(|it| !ids.insert(&it.id)) {
        problems.push(format!("Two requirements have the id {}.", requirement.id));
    }
    for quote in contract.requirements.iter().map(|it| &it.quote).chain(&contract.background) {
        match find_quote(task, quote) {
            nowhere if nowhere.is_empty() => {
                problems.push(format!("The task does not say {quote:?}."))
            }
            ranges => quoted.push(ranges),
        }
    }
    // Every list item of the task must be quoted. A quote that occurs in several items counts for
    // only one of them.
    let mut items = list_items(task);
    let touches = |range: &Range<usize>, item: &Range<usize>| {
        range.start < item.end && item.start < range.end
    };
    quoted.sort_by_key(Vec::len);
    for ranges in quoted {
        if let Some(range) = ranges.iter().find(|range| items.iter().any(|it| touches(range, it))) {
            items.retain(|item| !touches(range, item));
        }
    }
    let unquoted = items.into_iter().map(|item| task[item].trim());
    problems.extend(unquoted.map(|item| format!("Nothing quotes this item of the task: {item:?}")));
    problems
}

/// Returns the byte range of each Markdown list item, with its continuation lines. Skips fenced
/// code.
fn list_items(task: &str) -> Vec<Range<usize>> {
    let (mut items, mut end, mut is_code) = (Vec::<Range<usize>>::new(), 0, false);
    for line in task.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let is_fence = ["```", "~~~"]
            .iter()
            .any(|it| line.trim().starts_with(it) && line.matches(it).count() == 1);
        is_code ^= is_fence;
        let is_continuation = line.starts_with([' ', '\t']) && !line.trim().is_empty();
        match items.last_mut() {
            _ if is_code || is_fence => {}
            _ if LIST_MARK.is_match(line) => items.push(start..end),
            Some(item) if item.end == start && is_continuation => item.end = end,
            _ => {}
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_item_is_found_however_it_is_marked() {
        let task = "Do:\n- one\n  more\n  * two\n3) three\n\n---\n- - -\n**bold**\n```diff\n- code\n```\n1. four";
        let items: Vec<_> = list_items(task).into_iter().map(|item| task[item].trim()).collect();
        assert_eq!(items, ["- one\n  more", "* two", "3) three", "1. four"]);
    }
}
