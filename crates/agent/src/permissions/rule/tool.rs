//! The pattern of a rule for an MCP server's tools: `mcp__SERVER`, or `mcp__SERVER__TOOL`.

use globset::{Glob, GlobMatcher};

use crate::permissions::action::MCP_TOOL_PREFIX;

#[derive(Clone, Debug)]
pub struct ToolPattern(GlobMatcher);

impl ToolPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        if !text.chars().all(|it| it.is_ascii_alphanumeric() || "_-*".contains(it)) {
            return Err("a tool's name has letters, digits, `-`, and `_` for all else".into());
        }
        let names_a_tool = text[MCP_TOOL_PREFIX.len()..].contains("__");
        let glob = if names_a_tool { text.into() } else { format!("{text}__*") };
        Ok(Self(Glob::new(&glob).map_err(|error| error.kind().to_string())?.compile_matcher()))
    }

    pub fn matches(&self, tool: &str) -> bool {
        self.0.is_match(tool)
    }
}
