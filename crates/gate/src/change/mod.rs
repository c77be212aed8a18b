//! Analyses a diff without running anything.
//!
//! `split` is the entry point. It classes each file as source, tests or docs, builds the `held` and
//! `red` trees, and fills in a [`Change`] from the other modules here.

mod affected_tests;
mod broken_imports;
mod classify;
mod code;
mod expected_output;
mod leftovers;
mod loosened_checks;
pub(crate) mod mixed;
mod renames;
mod secrets;
mod similar_code;
mod split;
mod test_additions;
mod test_edits;
mod test_selection;
mod texts;
pub(crate) mod trial_file;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use affected_tests::affected_tests;
pub use broken_imports::BrokenImport;
pub(crate) use broken_imports::{Import, ImportSyntax};
pub(crate) use classify::{
    FileClassifier, is_docs, is_manifest, is_runner_config, is_test_module, scripts_in,
};
pub(crate) use code::{ChangedCode, SourceFile};
pub use loosened_checks::LoosenedCheck;
pub use secrets::AddedSecret;
pub use similar_code::SimilarCode;
pub(crate) use split::SplitChange;
pub use test_edits::{TestEdit, TestEditEffect};
pub use test_selection::TestSelection;
pub(crate) use test_selection::select_tests;

/// What the gate learned from the diff alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub files: Vec<ChangedFile>,
    /// Files that gain a conflict marker.
    pub conflict_markers: Vec<String>,
    /// New files that look like scratch work.
    pub stray_files: Vec<String>,
    /// Files that held tests or test runner config, and no longer parse.
    pub unparsed: Vec<String>,
    /// The indices in the plan of checks whose Make target or package script was edited.
    pub redefined_checks: Vec<usize>,
    /// Scripts that a check runs, and that were edited or deleted.
    pub edited_scripts: Vec<String>,
    /// The old and the new name of each definition in the source that was renamed.
    pub renames: Vec<(String, String)>,
    pub gate_config_changed: bool,
    /// The existing tests whose code changed in more than comments and layout.
    #[serde(default)]
    pub test_edits: Vec<TestEdit>,
    #[serde(default)]
    pub loosened_checks: Vec<LoosenedCheck>,
    #[serde(default)]
    pub secrets: Vec<AddedSecret>,
    /// New files that are compiled programs.
    #[serde(default)]
    pub programs: Vec<String>,
    /// Unchanged source that looks like lines which the patch replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub similar_code: Vec<SimilarCode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_imports: Vec<BrokenImport>,
    /// Whether the edits to old test files only add lines, none of which can keep another from
    /// running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_adds_to_tests: bool,
}

/// One file of the diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub edit: FileEditKind,
    /// Whether the file counts as source, tests or docs.
    pub side: FileClass,
}

/// Whether a file was added, modified or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileEditKind {
    Added,
    Modified,
    Deleted,
}

/// Whether a changed file is source or tests, which decides its version in `held` and `red`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileClass {
    Source,
    /// Documentation. The trials treat it as source, but it needs no proof.
    Docs,
    /// Test files, fixtures and runner config.
    Tests,
    /// The file holds source as well as tests or runner config, and both parts changed.
    Both,
}

impl FileClass {
    pub(crate) fn has_source(self) -> bool {
        matches!(self, Self::Source | Self::Both)
    }

    /// Whether the change to the file includes tests, fixtures or runner config.
    pub fn has_tests(self) -> bool {
        matches!(self, Self::Tests | Self::Both)
    }
}
