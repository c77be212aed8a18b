//! The settings that shape an agent's prompt and limit what the agent may do.

use std::path::PathBuf;

use crate::hooks::Hooks;
use crate::mcp::McpServers;
use crate::permissions::Permissions;

/// The configuration of one agent. A subagent gets a clone of its parent's settings.
#[derive(Clone, Debug, Default)]
pub struct AgentSettings {
    /// Replaces the built-in persona at the top of the system prompt. The user-decision and
    /// work-practice policies still follow it.
    pub persona: Option<String>,
    /// The files that may hold the user's instructions for every project. The first that is not
    /// blank is used.
    pub user_instructions: Vec<PathBuf>,
    /// The user has declared that this machine has no network.
    pub offline: bool,
    /// The file that caches the versions of installed programs, which the system prompt lists.
    /// With `None`, no program is asked for its version.
    pub version_cache: Option<PathBuf>,
    pub permissions: Permissions,
    pub hooks: Hooks,
    /// The MCP servers. Their tools are listed for the model once, when a conversation begins.
    pub servers: McpServers,
}
