//! Converts an MCP tool to a definition for the model, and its result to text for the model.

use std::hash::{DefaultHasher, Hash, Hasher};

use proofmark_model as model;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::excerpt::excerpt_of;
use crate::permissions::{MCP_TOOL_PREFIX, McpToolImpact};

/// The longest tool name that every provider accepts.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 2_000;

pub(super) struct McpTool {
    /// The name that the server uses. The model sees the longer name in `definition`.
    pub name: String,
    pub definition: model::ToolDefinition,
    pub impact: McpToolImpact,
}

impl McpTool {
    pub fn new(server: &str, tool: rmcp::model::Tool) -> Self {
        let description = tool.description.unwrap_or_default().into();
        let description = excerpt_of(MAX_DESCRIPTION_BYTES, description);
        let parameters = super::schema::flattened(&tool.input_schema);
        let hints = tool.annotations.unwrap_or_default();
        let impact = match (hints.read_only_hint, hints.destructive_hint) {
            (Some(true), _) => McpToolImpact::Reads,
            (_, Some(false)) => McpToolImpact::Changes,
            // With no hint, the protocol says to assume that a tool may be destructive.
            _ => McpToolImpact::Destroys,
        };
        let full_name =
            shortened(format!("{MCP_TOOL_PREFIX}{}__{}", sanitized(server), sanitized(&tool.name)));
        let definition = model::ToolDefinition::new(&full_name, &description, parameters);
        Self { name: tool.name.into(), definition, impact }
    }
}

fn sanitized(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

/// Cuts a name that is too long, and ends it with a hash so that it stays unique.
fn shortened(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("{}_{:06x}", &name[..MAX_NAME_BYTES - 7], hasher.finish() >> 40)
}

pub(super) fn text_of(result: CallToolResult) -> String {
    let text = |block| match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[binary content, left out]".into(),
        },
        _ => "[an image or a sound, left out]".into(),
    };
    match (result.content.is_empty(), result.structured_content) {
        (true, Some(structured)) => structured.to_string(),
        (true, None) => "[no output]".into(),
        (false, _) => result.content.into_iter().map(text).collect::<Vec<_>>().join("\n"),
    }
}
