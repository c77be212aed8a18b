//! The contract: a task's requirements, each tied to a quote from the task.
//!
//! A model fills in [`Contract`] from its JSON schema. The names and doc comments of the three
//! types here are therefore part of a prompt, and changing them changes that prompt.

use std::ops::Range;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// False if the program should do just what it did before, as after a refactoring.
    pub changes_behaviour: bool,
    pub requirements: Vec<Requirement>,
    /// Quotes of listed items that ask for nothing, such as the reporter's versions.
    #[serde(default)]
    pub background: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// R1, R2 and so on.
    pub id: String,
    pub kind: RequirementKind,
    /// What must be true once the task is done, in one sentence.
    pub statement: String,
    /// The task's words that ask for it, copied exactly.
    pub quote: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequirementKind {
    /// What the program must do.
    Behaviour,
    /// How the work must be done.
    Approach,
    /// A name, signature, option or format that the task fixes.
    Interface,
    /// Where data must come from.
    DataSource,
    /// What is true now, and must stay so.
    Compatibility,
}

impl Requirement {
    /// The subject of a finding about this requirement: its id and its statement.
    pub fn subject(&self) -> String {
        format!("{}: {}", self.id, self.statement)
    }
}

impl Contract {
    pub fn requirement(&self, id: &str) -> Option<&Requirement> {
        self.requirements.iter().find(|requirement| requirement.id == id)
    }

    /// Whether `requirement` asks for new behaviour. If so, a test or probe counts as evidence for
    /// it only when it fails on the base.
    pub fn asks_for_change(&self, requirement: &Requirement) -> bool {
        self.changes_behaviour && requirement.kind != RequirementKind::Compatibility
    }
}

/// The byte ranges at which `text` contains `quote` as whole words. Only white space may differ.
pub fn find_quote(text: &str, quote: &str) -> Vec<Range<usize>> {
    if !quote.contains(char::is_alphanumeric) {
        return Vec::new();
    }
    let words: Vec<_> = quote.split_whitespace().map(regex::escape).collect();
    // Word boundaries are required for ASCII only, since some scripts put no spaces between words.
    let edge = |letter: Option<char>| match letter {
        Some(letter) if letter.is_ascii_alphanumeric() => r"(?-u:\b)",
        _ => "",
    };
    let (start, end) = (edge(quote.trim().chars().next()), edge(quote.trim().chars().next_back()));
    let pattern = Regex::new(&format!("{start}{}{end}", words.join(r"\s+")));
    pattern.iter().flat_map(|it| it.find_iter(text)).map(|found| found.range()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_whole_words_in_their_order() {
        let task = "Round total() up,\r\n  never down. 请修复总数";
        for (quote, is_found) in [
            ("total() up, never down.", true),
            ("修复总数", true),
            ("round total()", false),
            ("ever down", false),
            ("Round down", false),
            (" ", false),
            ("()", false),
        ] {
            assert_eq!(!find_quote(task, quote).is_empty(), is_found, "{quote}");
        }
    }
}
