//! The pattern of a `Bash` rule. It allows only what it spells, and guards against any spelling.

use crate::permissions::effects::Command;
use crate::permissions::programs::{Arguments, git};
use crate::permissions::shell::{self, Step, Variables};
use crate::permissions::word::Word;

#[derive(Clone, Debug)]
pub struct CommandPattern {
    words: Vec<Word>,
    /// More words may follow.
    is_prefix: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on what the shell expands.
    Maybe,
    Yes,
}

impl CommandPattern {
    pub fn new(text: &str) -> Result<Self, &'static str> {
        if text == "*" {
            return Ok(Self { words: Vec::new(), is_prefix: true });
        }
        let prefix = text.strip_suffix(":*").or(text.strip_suffix(" *"));
        let mut steps = shell::parse(prefix.unwrap_or(text), &Variables::new()).unwrap_or_default();
        steps.retain(|step| *step != Step::FolderUncertain);
        let Ok([Step::Command(words)]) = <[Step; 1]>::try_from(steps) else {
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

    /// `uv run pytest:*` allows the `pytest` within, too. `timeout:*` allows nothing within.
    pub fn allows(&self, command: &Command) -> bool {
        let wrappers = &command.wrappers;
        self.spells(command.words.iter())
            || (0..wrappers.len()).any(|start| {
                self.words.len() > wrappers.len() - start
                    && self.spells(wrappers[start..].iter().chain(&command.words))
            })
    }

    fn spells<'a>(&self, mut words: impl Iterator<Item = &'a Word>) -> bool {
        self.words.iter().all(|word| words.next() == Some(word))
            && (self.is_prefix || words.next().is_none())
    }

    /// Whatever the program's folder, and in whatever order the options come.
    pub fn guards(&self, command: &Command) -> Fit {
        let Some((name, expected)) = self.words.split_first() else { return Fit::Yes };
        if name.program() != Some(command.program()) {
            return Fit::No;
        }
        let given = command.arguments();
        let past_git_options = (command.program() == "git").then(|| git::split(given).operands);
        let spellings = [given].into_iter().chain(past_git_options.as_deref());
        spellings.map(|given| self.fit(expected, given)).max().unwrap_or(Fit::No)
    }

    fn fit(&self, expected: &[Word], given: &[Word]) -> Fit {
        let (wanted, found) = (Arguments::of(expected, ""), Arguments::of(given, ""));
        let has_options = wanted.options.iter().all(|(name, _)| found.has(name));
        let options = match has_options {
            true => Fit::Yes,
            false if given.iter().any(|word| word.may_expand_to("-")) => Fit::Maybe,
            false => Fit::No,
        };
        let values_agree =
            wanted.options.iter().all(|it| it.1.is_none() || found.options.contains(it));
        let has_more = found.options.len() > wanted.options.len()
            || found.operands.iter().filter(|it| !it.splits).count() > wanted.operands.len();
        if has_options && !values_agree || has_more && !self.is_prefix {
            return Fit::No;
        }
        options.min(starts_with(&found.operands, &wanted.operands))
    }
}

fn starts_with(given: &[Word], expected: &[Word]) -> Fit {
    for (index, expected) in expected.iter().enumerate() {
        match given.get(index) {
            Some(word) if word == expected => {}
            Some(word) if word.may_expand_to(&expected.text) => return Fit::Maybe,
            _ => return Fit::No,
        }
    }
    Fit::Yes
}
