//! Finds edits that make a linter, a type checker, a coverage tool or CI less strict.

mod commands;
mod formats;
mod settings;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use proofmark_repo::FileDiff;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::texts::ChangedTexts;
use crate::text::pattern;
use crate::{ChangedFile, FileClass, syntax};

/// A file whose edit makes a linter, a type checker, a coverage tool or CI less strict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoosenedCheck {
    pub file: String,
    /// One sentence for each way in which the file became less strict.
    pub how: Vec<String>,
}

static SUPPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
        \#\s*(?:(?:ruff|flake8):\s*)?(?i:noqa)\b | \#\s*(?:type|pyright|ty|pyre):\s*ignore
        | \#\s*mypy:\s*(?:ignore|disable|allow) | \#\s*(?:pylint|rubocop):\s*(?:disable|skip-file)
        | \#\s*pragma:?\s*no\ ?(?:cover|branch) | \#\s*nosec\b | \#\s*shellcheck\ disable
        | \#!?\[(?:allow|expect|coverage)\( | @Suppress(?:Warnings)?\(
        | (?://|/\*)\s*(?:eslint-disable|biome-ignore|@ts-(?:ignore|nocheck|expect-error)
            |(?:istanbul|c8|v8)\ ignore|node:coverage\ (?:disable|ignore)|nolint|lint:ignore|NOLINT)",
    )
});

pub fn find(files: &[ChangedFile], diffs: &[FileDiff], texts: &ChangedTexts) -> Vec<LoosenedCheck> {
    // Count the removed suppression comments. One that only moved, even to another file, is not
    // new.
    let mut removed: HashMap<String, usize> = HashMap::new();
    for line in diffs.iter().flat_map(FileDiff::removed).map(|line| line.text()) {
        if SUPPRESSION.is_match(&line) {
            *removed.entry(line.trim().into()).or_default() += 1;
        }
    }
    let mut found = Vec::new();
    for (file, diff) in files.iter().zip(diffs) {
        let (path, [old, new]) = (Path::new(&file.path), texts.of(&file.path));
        let mut how = settings::relaxed(path, old, new);
        how.extend(commands::relaxed(diff, diffs));
        if syntax::is_code(path)
            && SUPPRESSION.find_iter(new).count() > SUPPRESSION.find_iter(old).count()
        {
            how.extend(suppressions(diff, file.side, &mut removed));
        }
        if !how.is_empty() {
            how.truncate(10);
            found.push(LoosenedCheck { file: file.path.clone(), how });
        }
    }
    found
}

fn suppressions(
    diff: &FileDiff,
    side: FileClass,
    removed: &mut HashMap<String, usize>,
) -> Vec<String> {
    let added = diff.added().filter_map(|line| {
        let text = line.text();
        let found = SUPPRESSION.find(&text)?;
        let is_in_string =
            ['"', '`'].iter().any(|it| text[..found.start()].matches(*it).count() % 2 == 1);
        // Some suppressions are normal in tests: a test of bad input must get past the type
        // checker, and test code needs no coverage.
        let suits_a_test = side == FileClass::Tests
            && ["@ts-", "type:", "pragma"].iter().any(|it| found.as_str().contains(it));
        let moved =
            removed.get_mut(text.trim()).filter(|count| **count > 0).map(|count| *count -= 1);
        (!is_in_string && !suits_a_test && moved.is_none())
            .then(|| format!("Line {} adds `{}`.", line.number, text[found.start()..].trim()))
    });
    added.collect()
}
