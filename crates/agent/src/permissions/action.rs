//! A tool call, reduced to what the permissions need to know about it.

use std::path::PathBuf;

/// The full name of an MCP server's tool is `mcp__SERVER__TOOL`.
pub(crate) const MCP_TOOL_PREFIX: &str = "mcp__";

/// What a tool call would do. A relative path is relative to the folder in which commands start.
#[derive(Clone, Debug)]
pub enum ToolAction<'a> {
    /// Runs a shell command.
    Run(&'a str),
    Read(PathBuf),
    Write(PathBuf),
    /// Edits a file. This needs permission to read too, since a failed edit quotes the file.
    Edit(PathBuf),
    /// Calls an MCP server's tool, given by its full name.
    Call {
        tool: &'a str,
        impact: McpToolImpact,
    },
}

/// What an MCP server's annotations say that a tool does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum McpToolImpact {
    Reads,
    Changes,
    Destroys,
}
