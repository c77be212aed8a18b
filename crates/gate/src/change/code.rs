//! Finds the changed code that the checks are expected to run, and builds its "spoiled" version,
//! which has failures injected.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_repo::FileDiff;

use super::classify::{is_runner_config, is_test_module, is_tooling};
use super::texts::ChangedTexts;
use crate::syntax::statements::{CoveragePoint, without_comment_edits};
use crate::syntax::{self, ParsedFile};
use crate::{ChangedFile, FileClass, FileEditKind, SourceChangeKind, ecosystems};

/// A file with more changed statements than this is measured as a whole, since tracing each
/// statement has a cost.
const MOST_POINTS: usize = 3_000;

/// The changed source and test files, as input to the coverage measurement.
#[derive(Debug)]
pub struct ChangedCode {
    pub substance: SourceChangeKind,
    /// Each changed source file that exists in the candidate.
    pub files: Vec<SourceFile>,
    /// The path of each changed test file in the candidate, and whether parsing found a test in it.
    pub tests: Vec<(String, bool)>,
}

/// The changed statements and lines of one source file.
#[derive(Debug, Default)]
pub struct SourceFile {
    pub path: String,
    /// The statements to trace. Empty if the file is measured as a whole.
    pub points: Vec<CoveragePoint>,
    /// Each changed executable line, with the index in `points` of its statement if it has one.
    pub lines: BTreeMap<usize, Option<usize>>,
    /// Whether anything changed besides data, constants and declarations.
    pub changes_logic: bool,
    /// The file's text with a failure injected wherever its changed code runs. `None` if it has no
    /// changed code.
    pub spoiled: Option<String>,
}

impl ChangedCode {
    pub fn new(files: &[ChangedFile], diffs: &[FileDiff], texts: &ChangedTexts) -> Self {
        let has_source = files.iter().any(|file| file.side.has_source());
        let is_all_bookkeeping =
            files.iter().all(|it| !it.side.has_source() || is_bookkeeping(it.path.as_ref()));
        let substance =
            if has_source { SourceChangeKind::Comments } else { SourceChangeKind::Data };
        let mut this = Self { substance, files: Vec::new(), tests: Vec::new() };
        for (file, diff) in files.iter().zip(diffs) {
            let path = Path::new(&file.path);
            if file.edit == FileEditKind::Deleted && file.side.has_source() {
                this.substance = this.substance.max(SourceChangeKind::Data);
            } else if file.side.has_source() {
                let (source, substance) = SourceFile::new(diff, texts);
                // A file such as `.gitignore` does not count as changed data beside other source.
                // Otherwise, a change to comments plus one line there could be "proved".
                let substance = if is_bookkeeping(path) && !is_all_bookkeeping {
                    SourceChangeKind::Comments
                } else {
                    substance
                };
                this.substance = this.substance.max(substance);
                this.files.push(source);
            } else if file.side == FileClass::Tests && holds_tests(path) {
                let [old, new] = texts.of(&file.path).map(|it| syntax::code_lines(path, it));
                let edits = without_comment_edits(diff.replacements(), &old, &new);
                if edits.iter().any(|it| !it.added.is_empty()) {
                    let parsed = ParsedFile::new(path, texts.of(&file.path)[1]);
                    this.tests
                        .push((file.path.clone(), parsed.is_some_and(|it| it.defines_tests())));
                }
            }
        }
        this
    }

    pub fn file(&self, path: &str) -> Option<&SourceFile> {
        self.files.iter().find(|file| file.path == path)
    }
}

impl SourceFile {
    fn new(diff: &FileDiff, texts: &ChangedTexts) -> (Self, SourceChangeKind) {
        let (path, [old, new]) = (Path::new(&diff.path), texts.of(&diff.path));
        let mut this = Self { path: diff.path.clone(), ..Self::default() };
        let (parsed_old, parsed) = (ParsedFile::new(path, old), ParsedFile::new(path, new));
        let lines = |parsed: &Option<ParsedFile>, text| {
            parsed.as_ref().map_or_else(|| syntax::code_lines(path, text), ParsedFile::code_lines)
        };
        let code = lines(&parsed, new);
        let edits = without_comment_edits(diff.replacements(), &lines(&parsed_old, old), &code);
        let is_reformatted =
            parsed_old.as_ref().zip(parsed.as_ref()).is_some_and(|(old, new)| old.is_same_as(new));
        if edits.is_empty() || is_reformatted {
            // Equal texts mean that the mode, binary content or line endings changed, which counts
            // as data.
            return (
                this,
                if old == new { SourceChangeKind::Data } else { SourceChangeKind::Comments },
            );
        } else if is_tooling(path) || !syntax::is_code(path) && !new.starts_with("#!") {
            return (this, SourceChangeKind::Data);
        }
        let found = parsed.and_then(|file| file.statements(parsed_old.as_ref(), &code, &edits));
        let Some(found) = found.filter(|it| it.points.len() <= MOST_POINTS) else {
            let added = edits.iter().flat_map(|edit| &edit.added);
            let worded = added.filter(|&&line| code[line - 1].contains(char::is_alphanumeric));
            this.lines = worded.map(|&line| (line, None)).collect();
            (this.changes_logic, this.spoiled) = (true, Some(unparsable(new)));
            return (this, SourceChangeKind::Code);
        };
        this.lines = found.lines.into_iter().map(|(line, point)| (line, Some(point))).collect();
        (this.points, this.changes_logic) = (found.points, found.changes_logic);
        if found.changes_logic || !this.lines.is_empty() {
            let failing = this.points.iter().filter(|point| point.proves == found.changes_logic);
            this.spoiled = Some(with_failures(new, failing));
        }
        (this, if found.changes_logic { SourceChangeKind::Code } else { SourceChangeKind::Data })
    }
}

fn is_bookkeeping(path: &Path) -> bool {
    [".gitignore", ".editorconfig", ".mailmap", "CODEOWNERS"].iter().any(|it| path.ends_with(it))
        || path.starts_with(".github/workflows")
}

fn holds_tests(path: &Path) -> bool {
    let is_in_test_folder =
        path.parent().is_some_and(|it| it.ends_with("tests") || it.ends_with("test"));
    // If the language has a naming convention for test files, other files in a test folder only
    // support the tests.
    let names_tests =
        ecosystems::of_file(path).is_some_and(|it| !it.conventions().test_modules.is_empty());
    !is_runner_config(path)
        && (is_test_module(path) || is_in_test_folder && syntax::is_code(path) && !names_tests)
}

/// Puts a syntax error at the top of `text`. The rest is kept, so that a test which only reads the
/// file still passes.
fn unparsable(text: &str) -> String {
    let keeps_first_line = text.starts_with("#!") || text.starts_with("<?php");
    let (head, rest) =
        text.split_at(text.find('\n').filter(|_| keeps_first_line).map_or(0, |at| at + 1));
    format!("{head})]}} spoiled by Proofmark {{[(\n{rest}")
}

fn with_failures<'p>(text: &str, points: impl Iterator<Item = &'p CoveragePoint>) -> String {
    let mut insertions: Vec<_> =
        points.flat_map(|point| point.failure.iter().zip([1, 0])).collect();
    // If one point ends where another starts, the closing text is inserted first.
    insertions.sort_by_key(|((offset, _), is_start)| (*offset, *is_start));
    let (mut spoiled, mut done) = (String::new(), 0);
    for ((offset, inserted), _) in insertions {
        spoiled.extend([&text[done..*offset], inserted]);
        done = *offset;
    }
    spoiled + &text[done..]
}
