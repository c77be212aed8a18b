//! The user's permission settings: a mode, and lists of rules.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rule;

/// What may run when no rule matches. The modes are listed from the strictest to the loosest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum PermissionMode {
    /// Allows only calls that change nothing. Allow rules are ignored.
    ReadOnly,
    /// Allows calls that change nothing, and asks before any other call.
    Ask,
    /// Allows ordinary work, and asks before a call that cannot be audited or undone.
    #[default]
    Auto,
    /// Allows every call that no `deny` or `ask` rule could match.
    Yolo,
}

impl fmt::Display for PermissionMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PermissionMode::ReadOnly => "read-only",
            PermissionMode::Ask => "ask",
            PermissionMode::Auto => "auto",
            PermissionMode::Yolo => "yolo",
        })
    }
}

/// A mode and its rules. A `deny` rule overrides an `ask` rule, which overrides an `allow` rule.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub mode: PermissionMode,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// True in a private workspace, where HEAD includes the user's uncommitted work and the refs
    /// are copies. A command such as `git reset --hard` can then discard only the agent's own work.
    pub users_work_is_safe: bool,
}
