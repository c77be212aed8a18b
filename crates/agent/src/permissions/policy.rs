//! A mode and its rules.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::judge::Judge;
use super::{Action, Decision, Rule, Workspace};

/// What runs where no rule speaks, from the strictest to the loosest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "PermissionMode")]
pub enum Mode {
    /// Only what changes nothing. No rule loosens it.
    ReadOnly,
    /// Asks for all else.
    Ask,
    /// Ordinary work. Asks for what cannot be audited or undone.
    #[default]
    Auto,
    /// Everything.
    Yolo,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Mode::ReadOnly => "read-only",
            Mode::Ask => "ask",
            Mode::Auto => "auto",
            Mode::Yolo => "yolo",
        })
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    pub mode: Mode,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// The workspace's HEAD holds the user's uncommitted work, and its refs are its own. So what
    /// git would discard there is the agent's.
    pub users_work_is_safe: bool,
}

impl Policy {
    /// Runs nothing and remembers nothing, so a call that is repeated gets the same answer.
    pub fn permit(&self, action: &Action, workspace: &Workspace) -> Decision {
        Judge { policy: self, workspace }.action(action)
    }
}
