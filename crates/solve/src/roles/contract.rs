//! Builds a contract from the answers of a scout or a verifier, and checks it against the task.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use proofmark_gate::review::{Contract, Requirement, find_quote};
use regex::Regex;

use super::answer::AnswerParts;
use super::brief::section;
use super::quote;

static LIST_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*([-*+•]|\d{1,3}[.)])\s+.*\w").expect("the pattern is valid"));

/// The instructions for listing requirements.
pub const INSTRUCTIONS: &str = include_str!("contract.md");

/// The keys of an answer that hold the contract.
pub const KEYS: [&str; 3] = ["changes_behaviour", "requirements", "background"];

/// The section of a brief that says which lines of the task count as list items.
pub fn list_items_section(task: &str) -> String {
    let items = list_items(task).into_iter().filter_map(|item| task[item].trim().lines().next());
    section("The task's list items, each by its first line", &items.collect::<Vec<_>>().join("\n"))
}

/// The valid entries of a role's answers so far.
pub struct ContractDraft<'a> {
    task: &'a str,
    pub contract: Contract,
    /// The ids of the requirements that the last answer gave with a wrong quote.
    pub misquoted: Vec<String>,
    /// Set for a text that may ask for nothing, such as the commit message "wip".
    pub may_be_empty: bool,
}

impl<'a> ContractDraft<'a> {
    pub fn new(task: &'a str) -> Self {
        let (requirements, background) = Default::default();
        let contract = Contract { changes_behaviour: true, requirements, background };
        Self { task, contract, misquoted: Vec::new(), may_be_empty: false }
    }

    /// Takes the contract's keys out of `answer`. A requirement replaces an earlier one of its id.
    pub fn take_from(&mut self, answer: &mut AnswerParts) {
        let Self { task, contract, misquoted, may_be_empty } = self;
        misquoted.clear();
        if let Some(changes_behaviour) = answer.take("changes_behaviour") {
            contract.changes_behaviour = changes_behaviour;
        }
        let mut ids = HashSet::new();
        for requirement in answer.take_list::<Requirement>("requirements") {
            let id = requirement.id.clone();
            if !ids.insert(id.clone()) {
                answer.refuse(format!("Two requirements have the id {id}."));
                continue;
            }
            let known = contract.requirements.iter().position(|it| it.id == id);
            match (quote::locate(task, &requirement.quote), known) {
                (Ok(quote), Some(at)) => {
                    contract.requirements[at] = Requirement { quote, ..requirement }
                }
                (Ok(quote), None) => {
                    contract.requirements.push(Requirement { quote, ..requirement })
                }
                (Err(problem), _) => {
                    answer.refuse(format!("{id}: {problem}"));
                    misquoted.push(id);
                }
            }
        }
        for quote in answer.take_list::<String>("background") {
            match quote::locate(task, &quote) {
                Ok(quote) if contract.background.contains(&quote) => {}
                Ok(quote) => contract.background.push(quote),
                Err(problem) => answer.refuse(format!("background: {problem}")),
            }
        }
        if contract.requirements.is_empty() && misquoted.is_empty() && !*may_be_empty {
            answer.refuse("It has no requirement.".into());
        }
        for item in unquoted_items(contract, task) {
            answer.refuse(format!("Nothing quotes this item of the task: {item:?}. Add it to `requirements` or `background`."));
        }
    }
}

/// The task's list items that no quote touches. A quote that occurs in several items counts for only
/// one of them.
fn unquoted_items<'t>(contract: &Contract, task: &'t str) -> Vec<&'t str> {
    let quotes = contract.requirements.iter().map(|it| &it.quote).chain(&contract.background);
    let mut quoted: Vec<_> = quotes.map(|quote| find_quote(task, quote)).collect();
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
    items.into_iter().map(|item| task[item].trim()).collect()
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
