//! Reads a project's files the same way whatever editor saved them.

use std::collections::BTreeSet;
use std::path::Path;

use proofmark_repo::{Store, TreeId};
use regex::Regex;

use crate::Result;

/// The gate does not look inside a larger file.
pub const LARGEST_TEXT: u64 = 8 << 20;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Text with LF line endings and no byte-order mark.
pub fn plain(content: &[u8]) -> String {
    String::from_utf8_lossy(content).trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
}

/// A file's plain text, which is empty if the tree has no such file, or one over the limit.
pub fn read(store: &Store, tree: &TreeId, path: &Path) -> Result<String> {
    let content = store.read(tree, path)?.filter(|it| it.len() as u64 <= LARGEST_TEXT);
    Ok(plain(&content.unwrap_or_default()))
}

/// As one word of a shell command.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).expect("a path has no NUL").into_owned()
}

/// The names in a command: of programs, scripts, targets and variables.
pub fn words(command: &str) -> impl Iterator<Item = &str> {
    let separates = |letter: char| !letter.is_alphanumeric() && !"_-.:".contains(letter);
    command.split(separates).filter(|word| !word.is_empty())
}

/// Whether a script, target or variable is named after testing, as `test:unit` and `TESTS` are.
pub fn is_test_name(name: &str) -> bool {
    const WORDS: [&str; 8] =
        ["test", "tests", "pretest", "posttest", "pytest", "unittest", "testflags", "check"];
    name.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(|it| WORDS.contains(&it))
}

/// `from`, and all that `next` leads to from there.
pub fn reachable<'a, Next: IntoIterator<Item = &'a str>>(
    from: impl IntoIterator<Item = &'a str>,
    next: impl Fn(&'a str) -> Next,
) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    let mut pending = Vec::from_iter(from);
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(next(name));
        }
    }
    found
}

/// A regular expression that is a constant of ours.
pub fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("the pattern is valid")
}
