//! The pattern of a `Bash` rule. An allow rule matches only the words as written, while a `deny` or
//! `ask` rule also matches other spellings of the same command.

use crate::permissions::effects::SimpleCommand;
use crate::permissions::programs::{Arguments, git};
use crate::permissions::shell::{self, ShellOperation, Variables};
use crate::permissions::word::ShellWord;

/// The words of one simple command, or of its beginning.
#[derive(Clone, Debug)]
pub struct CommandPattern {
    words: Vec<ShellWord>,
    /// Whether the pattern ends in `:*`, so that more words may follow.
    is_prefix: bool,
}

/// Whether a `deny` or `ask` rule matches a command.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleMatch {
    No,
    /// The rule matches or not depending on what the shell expands.
    Maybe,
    Yes,
}

impl CommandPattern {
    pub fn new(text: &str) -> Result<Self, &'static str> {
        if text == "*" {
            return Ok(Self { words: Vec::new(), is_prefix: true });
        }
        let prefix = text.strip_suffix(":*").or(text.strip_suffix(" *"));
        let mut operations =
            shell::parse(prefix.unwrap_or(text), &Variables::new()).unwrap_or_default();
        operations.retain(|operation| *operation != ShellOperation::FolderUncertain);
        let Ok([ShellOperation::Command(words)]) = <[ShellOperation; 1]>::try_from(operations)
        else {
            return Err("each simple command is judged by itself, so name one, with no pipe, \
                        list, redirection or variable");
        };
        if words.iter().any(|word| word.literal().is_none()) {
            return Err("its words must be literal, and the only wildcard is `:*` at the end");
        }
        Ok(Self { words, is_prefix: prefix.is_some() })
    }

    pub fn is_universal(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether an allow rule with this pattern covers `command`. A pattern covers a wrapped command
    /// only if it names it: `uv run pytest:*` allows the inner `pytest`, but `timeout:*` allows
    /// nothing that `timeout` runs.
    pub fn allows(&self, command: &SimpleCommand) -> bool {
        let wrappers = &command.wrappers;
        self.matches_literally(command.words.iter())
            || (0..wrappers.len()).any(|start| {
                self.words.len() > wrappers.len() - start
                    && self.matches_literally(wrappers[start..].iter().chain(&command.words))
            })
    }

    fn matches_literally<'a>(&self, mut words: impl Iterator<Item = &'a ShellWord>) -> bool {
        self.words.iter().all(|word| words.next() == Some(word))
            && (self.is_prefix || words.next().is_none())
    }

    /// Whether a `deny` or `ask` rule with this pattern covers `command`. The program's folder and
    /// the order of the options are ignored.
    pub fn blocks(&self, command: &SimpleCommand) -> RuleMatch {
        let Some((name, expected)) = self.words.split_first() else { return RuleMatch::Yes };
        if name.program() != Some(command.program()) {
            return RuleMatch::No;
        }
        let given = command.arguments();
        let past_git_options = (command.program() == "git").then(|| git::split(given).operands);
        let spellings = [given].into_iter().chain(past_git_options.as_deref());
        spellings.map(|given| self.fit(expected, given)).max().unwrap_or(RuleMatch::No)
    }

    fn fit(&self, expected: &[ShellWord], given: &[ShellWord]) -> RuleMatch {
        let (wanted, found) = (Arguments::of(expected, ""), Arguments::of(given, ""));
        let has_options = wanted.options.iter().all(|(name, _)| found.has(name));
        let options = match has_options {
            true => RuleMatch::Yes,
            false if given.iter().any(|word| word.may_expand_to("-")) => RuleMatch::Maybe,
            false => RuleMatch::No,
        };
        let values_agree =
            wanted.options.iter().all(|it| it.1.is_none() || found.options.contains(it));
        let has_more = found.options.len() > wanted.options.len()
            || found.operands.iter().filter(|it| !it.splits).count() > wanted.operands.len();
        if has_options && !values_agree || has_more && !self.is_prefix {
            return RuleMatch::No;
        }
        options.min(starts_with(&found.operands, &wanted.operands))
    }
}

fn starts_with(given: &[ShellWord], expected: &[ShellWord]) -> RuleMatch {
    for (index, expected) in expected.iter().enumerate() {
        match given.get(index) {
            Some(word) if word == expected => {}
            Some(word) if word.may_expand_to(&expected.text) => return RuleMatch::Maybe,
            _ => return RuleMatch::No,
        }
    }
    RuleMatch::Yes
}
