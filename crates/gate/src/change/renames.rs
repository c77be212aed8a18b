//! Finds renamed definitions in the source, since their tests are often renamed with them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use proofmark_repo::{DiffLine, FileDiff};
use regex::Regex;

/// The most renames that are recorded. Beyond this, a test that was renamed with its function looks
/// deleted.
const MOST: usize = 100;

/// The old and new name of each definition whose line changed in nothing but the name.
pub fn in_source<'a>(diffs: impl Iterator<Item = &'a FileDiff<'a>>) -> Vec<(String, String)> {
    let mut renames = Vec::new();
    for diff in diffs {
        let removed: Vec<_> = diff.removed().map(DiffLine::text).collect();
        let added: Vec<_> = diff.added().map(DiffLine::text).collect();
        let (old, new) = (definitions(&removed), definitions(&added));
        let [old_names, new_names] =
            [&old, &new].map(|it| it.iter().map(|(name, _)| *name).collect::<HashSet<_>>());
        let mut arrived: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, shape) in new.iter().rev().filter(|(name, _)| !old_names.contains(name)) {
            arrived.entry(shape).or_default().push(name);
        }
        let gone = old.iter().filter(|(name, _)| !new_names.contains(name));
        renames.extend(gone.filter_map(|(name, shape)| {
            Some((name.to_string(), arrived.get_mut(shape.as_str())?.pop()?.to_owned()))
        }));
    }
    renames.truncate(MOST);
    renames
}

/// For each line that defines something, the defined name and the rest of the line.
fn definitions<'a>(lines: &'a [Cow<str>]) -> Vec<(&'a str, String)> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?x-u) \b(?:(?:def|fn|func(?:\ \([\ -~]*?\))?|function|class|struct|type|const)\ (?:self\.)?|exports\.)(\w+)
            # C and Java have no keyword, but a return type before the name.
            | ^\s*(?:[\w<>\[\]:]+[\ *&]+)+(\w+)\([\ -~]*\{",
        )
        .expect("the pattern is valid")
    });
    let definition = |line: &'a Cow<str>| {
        let name = DEFINITION.captures(line)?.iter().skip(1).flatten().next()?;
        Some((name.as_str(), [&line[..name.start()], &line[name.end()..]].concat()))
    };
    lines.iter().filter_map(definition).collect()
}
