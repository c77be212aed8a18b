//! Reads the text of project files and shell commands: line endings, quoting and words.

use std::collections::BTreeSet;
use std::path::Path;

use proofmark_repo::{ObjectStore, TreeId};
use regex::Regex;

use crate::Result;

/// The size limit, in bytes, above which the gate does not read a file's text.
pub const LARGEST_TEXT: u64 = 8 << 20;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Decodes `content` as UTF-8, with LF line endings and no byte-order mark.
pub fn plain(content: &[u8]) -> String {
    String::from_utf8_lossy(content).trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
}

/// The normalized text of a file in `tree`. Empty if the file is missing or over [`LARGEST_TEXT`].
pub fn read(store: &ObjectStore, tree: &TreeId, path: &Path) -> Result<String> {
    let content = store.read(tree, path)?.filter(|it| it.len() as u64 <= LARGEST_TEXT);
    Ok(plain(&content.unwrap_or_default()))
}

/// Quotes `text` as one word of a shell command.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).expect("a path has no NUL").into_owned()
}

/// Splits a command into the names that it mentions: programs, scripts, targets and variables.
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

/// The names in `from` and all names reachable from them by following `next`, such as the Make
/// targets that a target depends on.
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

/// Compiles a regular expression that is a constant in this crate. Panics if it is invalid.
pub fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("the pattern is valid")
}
