//! A shell word, as far as its value is known before the command runs.

use std::fmt;

/// A placeholder for text that is known only at run time. It is NUL, which no real command can
/// contain.
pub const UNKNOWN: &str = "\0";

/// A command's name or one of its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShellWord {
    /// The word without its quotes, and with [`UNKNOWN`] in place of each unknown expansion.
    pub text: String,
    /// Whether the word has an unquoted wildcard or brace list.
    pub is_pattern: bool,
    /// Whether the word has an unquoted expansion, and so may become any number of words.
    pub splits: bool,
}

impl ShellWord {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A placeholder for any number of unknown words, such as those that `xargs` appends.
    pub fn any() -> Self {
        Self { splits: true, ..Self::new(UNKNOWN) }
    }

    /// The word's text, if it has no wildcard and no unknown part.
    pub fn literal(&self) -> Option<&str> {
        (!self.is_pattern && !self.text.contains(UNKNOWN)).then_some(&self.text)
    }

    /// The program that this word names, without its folder.
    pub fn program(&self) -> Option<&str> {
        let name = self.text.rsplit('/').next()?;
        (!self.splits && !self.is_pattern && !name.contains(UNKNOWN)).then_some(name)
    }

    /// Whether expansion could turn this word into one that starts with `start`.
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

impl fmt::Display for ShellWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.replace(UNKNOWN, "…"))
    }
}

/// The first line of a command, cut to 80 characters, for use in a message.
pub fn abbreviated(words: &[ShellWord]) -> String {
    const MAX_CHARS: usize = 80;
    let whole = words.iter().map(ShellWord::to_string).collect::<Vec<_>>().join(" ");
    let shown: String = whole.chars().take_while(|c| !c.is_control()).take(MAX_CHARS).collect();
    if shown.len() < whole.len() { format!("{} …", shown.trim_end()) } else { shown }
}
