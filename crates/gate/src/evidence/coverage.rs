//! Coverage of the change: which changed lines and test files the checks ran.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which parts of the change the checks ran on the candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// Whether the source changed in its code, only in data, or only in comments.
    pub substance: SourceChangeKind,
    /// One entry for each changed source file that exists in the candidate.
    pub files: Vec<FileCoverage>,
    /// The tests and checks that fail without the change, pass with it, and were seen to run
    /// changed code. Measured only when `substance` is `code`.
    pub exercising: BTreeSet<String>,
    /// Changed test files that no check ran.
    pub unrun_tests: Vec<String>,
}

/// The most significant kind of edit that the change makes to source files.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SourceChangeKind {
    /// Only comments and blank lines changed, which no test can prove.
    Comments,
    /// Data, constants or declarations changed. Coverage cannot show that a test uses those.
    Data,
    Code,
}

/// Which changed lines of one source file ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    pub path: String,
    pub method: CoverageMethod,
    /// Whether the checks ran the file or, for a data file, read it.
    pub ran: bool,
    /// The numbers of the file's changed executable lines in the candidate, counted from 1.
    pub lines: Vec<usize>,
    /// Those of `lines` that never ran. Unless `method` is `lines`, this is all of them or none.
    pub never_ran: Vec<usize>,
}

/// How a file's coverage was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CoverageMethod {
    /// The test runner reported which changed lines ran.
    Lines,
    /// A failure was injected into the file, to see whether any check then failed.
    Spoiled,
    /// The gate only watched whether a check opened the file.
    Opened,
}

impl Coverage {
    pub fn file(&self, path: &str) -> Option<&FileCoverage> {
        self.files.iter().find(|file| file.path == path)
    }
}
