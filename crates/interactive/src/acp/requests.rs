//! Parses the parameters of an editor's requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofmark_agent::mcp::ServerSpec;
use proofmark_agent::permissions::PermissionMode;
use serde::Deserialize;
use serde_json::Value;

use super::rpc::RpcError;
use crate::session::mode::PLAN;

/// The parameters of `session/new` and `session/load`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenSessionParams {
    pub cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<McpServerParams>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct McpServerParams {
    name: String,
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: Vec<NameValue>,
    url: Option<String>,
    headers: Vec<NameValue>,
}

#[derive(Deserialize)]
struct NameValue {
    name: String,
    value: String,
}

/// One part of the prompt in `session/prompt`.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ContentBlock {
    Text { text: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
pub struct Resource {
    uri: String,
    text: Option<String>,
}

impl OpenSessionParams {
    /// The MCP servers that the editor passed. They need no trust, because the user configured them
    /// there.
    pub fn servers(self) -> BTreeMap<String, ServerSpec> {
        let map = |pairs: Vec<NameValue>| pairs.into_iter().map(|it| (it.name, it.value)).collect();
        let named = |server: McpServerParams| {
            let spec = ServerSpec {
                transport: server.r#type,
                command: server.command,
                args: server.args,
                env: map(server.env),
                url: server.url,
                headers: map(server.headers),
                timeout: None,
            };
            (server.name, spec)
        };
        self.mcp_servers.into_iter().map(named).collect()
    }
}

/// Joins a prompt's blocks into one message. An attached file's URI stays in place, and its content
/// is appended.
pub fn message_from_blocks(prompt: Vec<ContentBlock>) -> Result<String, RpcError> {
    let (mut line, mut attached) = (String::new(), String::new());
    for block in prompt {
        match block {
            ContentBlock::Text { text } => line += &text,
            ContentBlock::ResourceLink { uri } => line += &format!(" {uri} "),
            ContentBlock::Resource { resource: Resource { uri, text } } => {
                line += &format!(" {uri} ");
                attached
                    .extend(text.map(|text| format!("\n\n{uri} holds:\n{}", fenced("", &text))));
            }
        }
    }
    proofmark_app::input::normalize(&(line + &attached))
        .ok_or(RpcError::invalid("the prompt is empty"))
}

/// Parses a mode id. `None` means plan mode.
pub fn parse_mode(id: &Value) -> Result<Option<PermissionMode>, RpcError> {
    if id == PLAN {
        Ok(None)
    } else {
        PermissionMode::deserialize(id).map(Some).map_err(RpcError::invalid)
    }
}

/// Wraps `text` in a Markdown code block, with a fence longer than any run of backticks in it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}
