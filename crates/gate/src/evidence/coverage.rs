//! What of the change the checks ran.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    pub substance: Substance,
    /// Each changed source file that the candidate has.
    pub files: Vec<FileCoverage>,
    /// The tests and checks that go from red to green and were seen to run changed code. Looked
    /// for only where the substance is `code`.
    pub exercising: BTreeSet<String>,
    /// Changed test files that no check ran.
    pub unrun_tests: Vec<String>,
}

/// The most that the change to the source amounts to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Substance {
    /// Comments and blank lines, which no test can prove.
    Comments,
    /// Data, constants or declarations, which no test can be seen to run.
    Data,
    Code,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileCoverage {
    pub path: String,
    pub method: Method,
    /// Whether the checks ran it or, for data, read it.
    pub ran: bool,
    /// Its changed lines that can run, counted in the candidate from 1.
    pub lines: Vec<usize>,
    /// Those of them that did not. Unless the method is `lines`, that is all of them or none.
    pub never_ran: Vec<usize>,
}

/// How it is known whether a file ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The runner said which changed lines ran.
    Lines,
    /// The file was made to fail, and a check noticed or none did.
    Spoiled,
    /// A check opened the file, or none did.
    Opened,
}

impl Coverage {
    pub fn file(&self, path: &str) -> Option<&FileCoverage> {
        self.files.iter().find(|file| file.path == path)
    }
}
