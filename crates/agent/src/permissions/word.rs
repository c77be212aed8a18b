//! A shell word, as far as it is known before anything runs.

use std::fmt;

/// Stands for text that only running the command would reveal. No command can hold a NUL.
pub const UNKNOWN: &str = "\0";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// Without quotes, and with [`UNKNOWN`] for each expansion.
    pub text: String,
    /// It has an unquoted wildcard or brace list.
    pub is_pattern: bool,
    /// It has an unquoted expansion, so it may become any number of words.
    pub splits: bool,
}

impl Word {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Any words at all, as `xargs` appends.
    pub fn any() -> Self {
        Self { splits: true, ..Self::new(UNKNOWN) }
    }

    pub fn literal(&self) -> Option<&str> {
        (!self.is_pattern && !self.text.contains(UNKNOWN)).then_some(&self.text)
    }

    /// The program that this word names, without its folder.
    pub fn program(&self) -> Option<&str> {
        let name = self.text.rsplit('/').next()?;
        (!self.splits && !self.is_pattern && !name.contains(UNKNOWN)).then_some(name)
    }

    /// Whether expansion could turn it into something that starts with `start`.
    pub fn may_expand_to(&self, start: &str) -> bool {
        let known = self.text.split(['\0', '*', '?', '[', '{']).next().unwrap_or_default();
        self.splits
            || self.literal().is_none() && (start.starts_with(known) || known.starts_with(start))
    }

    /// The part from `offset` on, such as the value in `--file=x`.
    pub fn tail(&self, offset: usize) -> Self {
        Self { text: self.text[offset..].into(), ..*self }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.replace(UNKNOWN, "…"))
    }
}

/// The start of a command, for a message.
pub fn brief(words: &[Word]) -> String {
    const MAX_CHARS: usize = 80;
    let whole = words.iter().map(Word::to_string).collect::<Vec<_>>().join(" ");
    let shown: String = whole.chars().take_while(|c| !c.is_control()).take(MAX_CHARS).collect();
    if shown.len() < whole.len() { format!("{} …", shown.trim_end()) } else { shown }
}
