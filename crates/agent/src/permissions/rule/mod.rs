//! Parses permission rules, such as `Bash(git push:*)`, `Edit(src/**)` and `Read(.env)`.

mod command;
mod path;
mod tool;

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::action::MCP_TOOL_PREFIX;
pub(super) use command::{CommandPattern, RuleMatch};
pub(super) use path::PathPattern;
pub(super) use tool::ToolPattern;

/// `Bash(COMMAND)`, `Bash(PREFIX:*)`, `Edit(GLOB)` or `Read(GLOB)`. A bare name matches all.
/// `mcp__SERVER` and `mcp__SERVER__TOOL` match an MCP server's tools.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Rule {
    text: String,
    pub(super) subject: RulePattern,
}

/// What a rule matches: commands, files or MCP tools.
#[derive(Clone, Debug)]
pub(super) enum RulePattern {
    Command(CommandPattern),
    File(Access, PathPattern),
    Tool(ToolPattern),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Read,
    Edit,
}

/// The error for a rule that is malformed or could never match.
#[derive(Debug, thiserror::Error)]
#[error("the rule `{rule}` can never match: {why}")]
pub struct RuleError {
    rule: String,
    why: String,
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        let subject = subject(text).map_err(|why| RuleError { rule: text.into(), why })?;
        Ok(Self { text: text.into(), subject })
    }
}

fn subject(text: &str) -> Result<RulePattern, String> {
    let (tool, pattern) = match text.split_once('(') {
        Some((tool, rest)) => {
            (tool, Some(rest.strip_suffix(')').ok_or("it does not end in `)`")?.trim()))
        }
        None => (text, None),
    };
    let file = |access| Ok(RulePattern::File(access, PathPattern::new(pattern.unwrap_or("/**"))?));
    match tool {
        _ if pattern == Some("") => {
            Err(format!("its brackets are empty. `{tool}` alone matches all"))
        }
        "Bash" => Ok(RulePattern::Command(CommandPattern::new(pattern.unwrap_or("*"))?)),
        "Read" => file(Access::Read),
        "Edit" => file(Access::Edit),
        _ if tool.starts_with(MCP_TOOL_PREFIX) && pattern.is_none() => {
            Ok(RulePattern::Tool(ToolPattern::new(tool)?))
        }
        _ => Err("a rule looks like Bash(git push:*), Edit(src/**) or Read(.env)".into()),
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        text.parse()
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl serde::Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
