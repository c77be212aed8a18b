//! Counts and findings for changed code and changed tests that no check ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, CoverageMethod, FileCoverage, Finding, FindingKind};

/// How much of the change no check ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UntestedCounts {
    /// The number of changed source lines that are executable.
    pub changed_lines: usize,
    /// The number of those lines that never ran.
    pub lines: usize,
    /// The number of changed test files that did not run.
    pub test_files: usize,
}

impl UntestedCounts {
    pub(super) fn of(Coverage { files, unrun_tests, .. }: &Coverage) -> Self {
        Self {
            changed_lines: files.iter().map(|file| file.lines.len()).sum(),
            lines: files.iter().map(|file| file.never_ran.len()).sum(),
            test_files: unrun_tests.len(),
        }
    }

    /// The clauses that these counts add to a verdict's first line.
    pub(super) fn describe(self) -> impl Iterator<Item = String> {
        let plural = |count| if count == 1 { "" } else { "s" };
        let Self { changed_lines: all, lines, test_files } = self;
        let source =
            (lines > 0).then(|| format!("{lines} of {all} changed line{} never ran", plural(all)));
        let tests = (test_files > 0)
            .then(|| format!("{test_files} changed test file{} did not run", plural(test_files)));
        source.into_iter().chain(tests)
    }
}

pub fn findings(coverage: &Coverage) -> impl Iterator<Item = Finding> {
    let source = coverage.files.iter().filter(|file| !file.never_ran.is_empty()).map(|file| {
        let why = match file.method {
            CoverageMethod::Lines => "",
            CoverageMethod::Spoiled => " No check noticed when this file was made to fail.",
            CoverageMethod::Opened => {
                " No check so much as opened this file, to compile or to load it."
            }
        };
        Finding::new(
            FindingKind::UntestedChange,
            &file.path,
            format!("No check ran {}.{why}", describe_lines(file)),
        )
    });
    let detail =
        "The changed tests in this file did not run. Name a check that runs them, with --check.";
    source.chain(
        coverage
            .unrun_tests
            .iter()
            .map(move |path| Finding::new(FindingKind::UntestedChange, path, detail)),
    )
}

/// Lists the lines that never ran, such as "lines 3-5 and 9".
fn describe_lines(FileCoverage { never_ran, .. }: &FileCoverage) -> String {
    const SHOWN: usize = 20;
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut ranges: Vec<_> =
        never_ran.chunk_by(|line, next| line + 1 == *next).map(range).collect();
    if ranges.len() > SHOWN {
        ranges.splice(SHOWN.., ["more".into()]);
    }
    match (&never_ran[..], &ranges[..]) {
        ([only], _) => format!("line {only}"),
        (_, [first @ .., last]) if !first.is_empty() => {
            format!("lines {} and {last}", first.join(", "))
        }
        _ => format!("lines {}", ranges.concat()),
    }
}
