//! What a call is answered, and the count of refusals.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// A person could approve it. With nobody to ask, it is refused.
    Ask(Refusal),
    Deny(Refusal),
}

impl Decision {
    /// The answer when there is nobody to ask.
    pub fn headless(self) -> Result<(), Refusal> {
        match self {
            Decision::Allow => Ok(()),
            Decision::Ask(refusal) | Decision::Deny(refusal) => Err(refusal),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    pub cause: Cause,
    pub reason: String,
    /// What to do instead, which the same permissions allow.
    pub way_forward: String,
}

impl Refusal {
    pub(crate) fn by_hook(reason: &str) -> Self {
        Self {
            cause: Cause::Hook,
            reason: format!("A hook of the user's objects: {reason}"),
            way_forward: "\nDo as it says, or go on without this call.".into(),
        }
    }

    pub(crate) fn by_person(reason: Option<String>) -> Self {
        let way_forward = match reason {
            Some(reason) => format!("They say: {reason}"),
            None => "Do not reach the same effect another way. Go on without it, or ask.".into(),
        };
        Self { cause: Cause::Declined, reason: "The user declined this call.".into(), way_forward }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.reason, self.way_forward)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A `deny` or `ask` rule.
    Rule,
    /// The mode is `read-only` or `ask`, and the call may change something.
    Mode,
    /// An interpreter's program is in an argument or on stdin.
    InlineCode,
    /// What would run is known only once the shell has expanded it.
    ComputedCommand,
    /// `git push`, or a package's release.
    Publish,
    /// Uncommitted work would be lost.
    Discard,
    /// A write to git's own files.
    GitFolder,
    /// The command could not be parsed.
    Syntax,
    /// The command is too long or nested too deeply.
    TooLarge,
    /// An MCP server does not say that its tool destroys nothing.
    Destructive,
    /// A hook objected.
    Hook,
    /// The person said no.
    Declined,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::Rule => "rule",
            Cause::Mode => "mode",
            Cause::InlineCode => "inline code",
            Cause::ComputedCommand => "computed command",
            Cause::Publish => "publish",
            Cause::Discard => "discard",
            Cause::GitFolder => "git folder",
            Cause::Syntax => "syntax",
            Cause::TooLarge => "too large",
            Cause::Destructive => "destructive",
            Cause::Hook => "hook",
            Cause::Declined => "declined",
        })
    }
}

/// How many calls were refused, by cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusals(BTreeMap<Cause, u32>);

impl Refusals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, cause: Cause) {
        *self.0.entry(cause).or_default() += 1;
    }
}

impl fmt::Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<_> = self.0.iter().map(|(cause, n)| format!("{cause}: {n}")).collect();
        f.write_str(&counts.join(", "))
    }
}
