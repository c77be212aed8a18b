//! What a diff holds, and the two mixed trees that are built from it.

mod affected;
mod code;
mod expected_output;
mod leftovers;
mod loosened_checks;
pub(crate) mod mixed;
pub(crate) mod placement;
mod renames;
mod secrets;
mod sides;
mod split;
mod test_edits;
mod texts;
mod touched;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use affected::affected_tests;
pub(crate) use code::{ChangedCode, SourceFile};
pub use loosened_checks::LoosenedCheck;
pub use secrets::Secret;
pub(crate) use sides::{Sides, is_manifest, is_runner_config, is_test_module, scripts_in};
pub(crate) use split::Split;
pub use test_edits::{Effect, TestEdit};
pub use touched::Selection;
pub(crate) use touched::select_tests;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    pub files: Vec<ChangedFile>,
    /// Files that gain a conflict marker.
    pub conflict_markers: Vec<String>,
    /// New files that look like scratch work.
    pub stray_files: Vec<String>,
    /// Files that held tests or runner config, and no longer parse.
    pub unparsed: Vec<String>,
    /// Checks whose Make target or package script was edited, by their place in the plan.
    pub redefined_checks: Vec<usize>,
    /// Scripts that a check runs, and that were edited or deleted.
    pub edited_scripts: Vec<String>,
    /// The old and the new name of each definition in the source that was renamed.
    pub renames: Vec<(String, String)>,
    pub gate_config_changed: bool,
    /// Old tests whose new form differs in substance.
    #[serde(default)]
    pub test_edits: Vec<TestEdit>,
    #[serde(default)]
    pub loosened_checks: Vec<LoosenedCheck>,
    #[serde(default)]
    pub secrets: Vec<Secret>,
    /// New files that are compiled programs.
    #[serde(default)]
    pub programs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    pub path: String,
    pub edit: Edit,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Side {
    Source,
    /// Goes with the source in trials, but needs no proof.
    Docs,
    /// Test files, fixtures and runner config.
    Tests,
    /// The file changed in its source and in its tests or runner config.
    Both,
}

impl Side {
    pub(crate) fn has_source(self) -> bool {
        matches!(self, Self::Source | Self::Both)
    }

    pub fn has_tests(self) -> bool {
        matches!(self, Self::Tests | Self::Both)
    }
}
