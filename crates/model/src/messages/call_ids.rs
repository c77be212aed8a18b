//! Rewrites tool call ids for Anthropic, which allows only letters, digits, `_` and `-`, and needs
//! each id to be unique in the conversation. Ids from another provider may break both rules.

use std::collections::{HashMap, HashSet, VecDeque};

/// Gives each call a valid id, and each result the id of the call that it answers.
#[derive(Default)]
pub(super) struct CallIds<'a> {
    used: HashSet<String>,
    unanswered: HashMap<&'a str, VecDeque<String>>,
}

impl<'a> CallIds<'a> {
    pub fn for_call(&mut self, original: &'a str) -> String {
        let mut id = original.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while !self.used.insert(id.clone()) {
            id = format!("{id}_{}", self.used.len());
        }
        self.unanswered.entry(original).or_default().push_back(id.clone());
        id
    }

    pub fn for_result(&mut self, original: &str) -> String {
        let id = self.unanswered.get_mut(original).and_then(VecDeque::pop_front);
        id.unwrap_or_else(|| original.to_owned())
    }
}
