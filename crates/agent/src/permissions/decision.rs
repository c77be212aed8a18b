//! The result of a permission check, and the counts of refusals.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a tool call may run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// The call needs the user's approval. In a headless run it is refused.
    Ask(Refusal),
    Deny(Refusal),
}

impl Decision {
    /// The result in a headless run, where `Ask` is a refusal because there is no user to ask.
    pub fn headless(self) -> Result<(), Refusal> {
        match self {
            Decision::Allow => Ok(()),
            Decision::Ask(refusal) | Decision::Deny(refusal) => Err(refusal),
        }
    }
}

/// Why a call may not run, in words for the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub cause: RefusalCause,
    pub reason: String,
    /// What the model can do instead. The same permissions must allow this alternative.
    pub alternative: String,
    /// The `deny` or `ask` rule that caused the refusal, for the debug log.
    pub(crate) rule: Option<String>,
}

impl Refusal {
    pub(crate) fn by_hook(reason: &str) -> Self {
        Self {
            cause: RefusalCause::Hook,
            reason: format!("A hook of the user's objects: {reason}"),
            alternative: "\nDo as it says, or go on without this call.".into(),
            rule: None,
        }
    }

    pub(crate) fn by_user(reason: Option<String>) -> Self {
        let alternative = match reason {
            Some(reason) => format!("They say: {reason}"),
            None => "Do not reach the same effect another way. Go on without it, or ask.".into(),
        };
        Self {
            cause: RefusalCause::Declined,
            reason: "The user declined this call.".into(),
            alternative,
            rule: None,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.reason, self.alternative)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
/// Why a tool call was refused.
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Cause")]
pub enum RefusalCause {
    /// A `deny` or `ask` rule matches the call, or might match it.
    Rule,
    /// The mode is `read-only` or `ask`, and the call may change something.
    Mode,
    /// An interpreter would run code from an argument or from stdin, as in `python -c`.
    InlineCode,
    /// The command to run is known only after the shell has expanded it.
    ComputedCommand,
    /// The command publishes something, as `git push` or `npm publish` does.
    Publish,
    /// Uncommitted work would be lost.
    Discard,
    /// The call writes to a file in the `.git` folder.
    GitFolder,
    /// The command could not be parsed.
    Syntax,
    /// The command is too long or nested too deeply.
    TooLarge,
    /// The call uses an MCP tool that its server does not mark as non-destructive.
    Destructive,
    /// A hook objected.
    Hook,
    /// The user declined the call.
    Declined,
}

impl fmt::Display for RefusalCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            RefusalCause::Rule => "rule",
            RefusalCause::Mode => "mode",
            RefusalCause::InlineCode => "inline code",
            RefusalCause::ComputedCommand => "computed command",
            RefusalCause::Publish => "publish",
            RefusalCause::Discard => "discard",
            RefusalCause::GitFolder => "git folder",
            RefusalCause::Syntax => "syntax",
            RefusalCause::TooLarge => "too large",
            RefusalCause::Destructive => "destructive",
            RefusalCause::Hook => "hook",
            RefusalCause::Declined => "declined",
        })
    }
}

/// How many calls were refused, by cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Refusals")]
pub struct RefusalCounts(BTreeMap<RefusalCause, u32>);

impl RefusalCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, cause: RefusalCause) {
        *self.0.entry(cause).or_default() += 1;
    }
}

impl fmt::Display for RefusalCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<_> = self.0.iter().map(|(cause, n)| format!("{cause}: {n}")).collect();
        f.write_str(&counts.join(", "))
    }
}
