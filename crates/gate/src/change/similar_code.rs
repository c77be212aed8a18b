//! Finds unchanged code that looks like a line which the patch replaced. A bug that was copied is
//! often fixed in only one place.
//!
//! The thresholds keep the hint rare. `docs/measurements.md` says how often it appears.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use proofmark_repo::{FileDiff, ObjectStore, TreeId};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ChangedFile, FileClass, FileClassifier};
use crate::Result;
use crate::text::pattern;

/// A patch that replaces more distinctive lines than this is a rewrite, and not a fix.
const MOST_REPLACED_LINES: usize = 12;
/// A line with more look-alikes than this is an idiom of the project.
const MOST_MATCHES: usize = 3;
const MOST_HINTS: usize = 5;
const FEWEST_TOKENS: usize = 8;
const FEWEST_NAMES: usize = 3;
const LONGEST_LINE: usize = 200;
/// Two lines look alike if they differ in at most one of this many tokens.
const TOKENS_FOR_EACH_DIFFERENCE: usize = 10;

/// Settings, data and markup repeat their lines by design.
const DATA_FORMATS: [&str; 15] = [
    "cfg",
    "css",
    "csv",
    "html",
    "ini",
    "json",
    "lock",
    "po",
    "properties",
    "svg",
    "toml",
    "txt",
    "xml",
    "yaml",
    "yml",
];

/// A line of unchanged source that looks like one which the patch replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SimilarCode {
    pub path: String,
    pub line: usize,
    pub text: String,
    /// The file in which the patch replaced such a line.
    pub replaced_in: String,
}

impl fmt::Display for SimilarCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, line, replaced_in, .. } = self;
        write!(f, "`{path}:{line}` looks like a line that the patch replaced in `{replaced_in}`")
    }
}

impl SimilarCode {
    /// The sentence that a user is shown.
    pub(crate) fn note(&self) -> String {
        format!("{self}. It may need the same change.")
    }
}

/// A distinctive line that the patch took out of a source file.
struct ReplacedLine<'a> {
    path: &'a str,
    extension: &'a str,
    tokens: Vec<String>,
}

pub fn find(
    store: &ObjectStore,
    candidate: &TreeId,
    classifier: &FileClassifier,
    files: &[ChangedFile],
    diffs: &[FileDiff],
) -> Result<Vec<SimilarCode>> {
    let replaced = replaced_lines(files, diffs);
    if replaced.is_empty() || replaced.len() > MOST_REPLACED_LINES {
        return Ok(Vec::new());
    }
    let words = BTreeSet::from_iter(replaced.iter().flat_map(|it| longest_names(&it.tokens)));
    let extensions = BTreeSet::from_iter(replaced.iter().map(|it| it.extension));
    let mut lines =
        store.lines_mentioning(candidate, &Vec::from_iter(words), &Vec::from_iter(extensions))?;
    let added =
        diffs.iter().flat_map(|diff| diff.added().map(|it| (diff.path.as_ref(), it.number)));
    let added: HashSet<(&Path, usize)> = added.collect();
    lines.retain(|(path, number, text)| {
        text.len() <= LONGEST_LINE
            && !added.contains(&(path.as_path(), *number))
            && classifier.of(path) == FileClass::Source
    });
    let lines: Vec<_> = lines.iter().map(|line| (line, tokens(&line.2))).collect();
    let mut found: Vec<SimilarCode> = Vec::new();
    for old in &replaced {
        let alike = lines.iter().filter(|((_, _, text), tokens)| {
            look_alike(&old.tokens, tokens) && is_distinctive(text, tokens)
        });
        let alike: Vec<_> = alike.take(MOST_MATCHES + 1).collect();
        for ((path, line, text), _) in alike.iter().filter(|_| alike.len() <= MOST_MATCHES) {
            let (path, text) = (path.display().to_string(), text.trim().to_owned());
            if !found.iter().any(|it| it.path == path && it.line == *line) {
                found.push(SimilarCode { path, line: *line, text, replaced_in: old.path.into() });
            }
        }
    }
    found.truncate(MOST_HINTS);
    Ok(found)
}

/// Leaves out a line that was only moved, indented or wrapped, since its code is still there.
fn replaced_lines<'a>(files: &[ChangedFile], diffs: &'a [FileDiff]) -> Vec<ReplacedLine<'a>> {
    let source = files.iter().zip(diffs).filter(|(file, _)| file.side.has_source());
    let source: Vec<_> = source.map(|(_, diff)| diff).collect();
    let added: HashSet<_> =
        source.iter().flat_map(|diff| diff.added()).map(|it| tokens(&it.text())).collect();
    let mut replaced = Vec::new();
    for diff in source {
        let extension = Path::new(&diff.path).extension().and_then(|it| it.to_str());
        let Some(extension) = extension.filter(|it| !DATA_FORMATS.contains(it)) else { continue };
        let runs = diff.replacements().into_iter().filter(|run| !run.added.is_empty());
        let numbers: HashSet<_> = runs.flat_map(|run| run.removed).collect();
        for line in diff.removed().filter(|line| numbers.contains(&line.number)) {
            let (text, tokens) = (line.text(), tokens(&line.text()));
            if is_distinctive(&text, &tokens) && !added.contains(&tokens) {
                replaced.push(ReplacedLine { path: &diff.path, extension, tokens });
            }
        }
    }
    replaced
}

fn tokens(line: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u:\w)+|[[:punct:]]"));
    TOKEN.find_iter(line).map(|it| it.as_str().to_owned()).collect()
}

/// Whether a line is logic with enough in it to be recognised. Comments, imports, signatures and
/// assertions repeat for other reasons than a copied bug.
fn is_distinctive(line: &str, tokens: &[String]) -> bool {
    const OTHER_STARTS: [&str; 17] = [
        "#", "/", "*", "@", "\"", "import", "from", "use", "export", "def", "class", "fn", "pub",
        "impl", "func", "function", "public",
    ];
    let names: HashSet<_> = tokens.iter().filter(|it| it.len() > 2).collect();
    tokens.len() >= FEWEST_TOKENS
        && names.len() >= FEWEST_NAMES
        && line.len() <= LONGEST_LINE
        && !OTHER_STARTS.contains(&tokens[0].as_str())
        && !line.contains("assert")
}

/// The words to search for. There are two, so that a line is found even if one was renamed.
fn longest_names(tokens: &[String]) -> Vec<&str> {
    let mut names = Vec::from_iter(BTreeSet::from_iter(tokens.iter().map(String::as_str)));
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    names.truncate(2);
    names
}

fn look_alike(one: &Vec<String>, other: &Vec<String>) -> bool {
    let allowed = one.len() / TOKENS_FOR_EACH_DIFFERENCE;
    one.len().abs_diff(other.len()) <= allowed && strsim::generic_levenshtein(one, other) <= allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_look_alike_despite_layout_and_one_other_name() {
        let old = "return sum(price for price, quantity in items)";
        for (other, is_alike) in [
            ("    return sum( price for price,quantity in items )", true),
            ("return sum(price for price, quantity in refunds)", true),
            ("return max(weight for weight, quantity in items)", false),
            ("return sum(items)", false),
        ] {
            assert_eq!(look_alike(&tokens(old), &tokens(other)), is_alike, "{other}");
        }
    }

    #[test]
    fn only_logic_with_several_names_is_distinctive() {
        for (line, expected) in [
            ("total = sum(price for price, _ in items)", true),
            ("return None", false),
            ("x = a[i] + b[i] + c[i]", false),
            ("# total = sum(price for price, _ in items)", false),
            ("from shop.cart import total, discount, refund", false),
            ("def total(items, currency, rounding):", false),
        ] {
            assert_eq!(is_distinctive(line, &tokens(line)), expected, "{line}");
        }
    }
}
