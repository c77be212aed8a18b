//! What a tool can use while it runs.

use std::sync::Mutex;

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{Image, Message};

use super::background_commands::BackgroundCommands;
use super::overwrite_check::EditedLines;
use crate::mcp::McpServers;
use crate::permissions::Permissions;
use crate::{Budget, InteractiveUser};

/// The sandbox, settings and conversation state that a running tool call can use.
pub(crate) struct ToolContext<'a> {
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
    pub budget: &'a Budget,
    pub permissions: &'a Permissions,
    pub servers: &'a McpServers,
    pub user: Option<&'a dyn InteractiveUser>,
    pub background: &'a BackgroundCommands,
    /// The conversation so far, including the reply that made this call.
    pub messages: &'a [Message],
    pub edited_lines: &'a EditedLines,
    /// The images that the reply's calls have read. `None` if the model cannot see images.
    pub images: Option<&'a Mutex<Vec<Image>>>,
    /// The call's position in the conversation. It is used as the id of a background command, so an
    /// id is never reused.
    pub call_number: u32,
}

impl ToolContext<'_> {
    /// Whether the turn was cancelled or has run out of time.
    pub fn must_stop(&self) -> bool {
        self.cancel.is_cancelled() || self.budget.is_out_of_time()
    }
}
