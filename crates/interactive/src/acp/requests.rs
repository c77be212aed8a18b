//! Parses the parameters of an editor's requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofmark_agent::UserMessage;
use proofmark_agent::mcp::ServerSpec;
use proofmark_agent::permissions::PermissionMode;
use proofmark_model::{Image, ImageProblem};
use serde::Deserialize;
use serde_json::Value;

use super::rpc::RpcError;
use crate::session::commands;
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
    Image { data: String, uri: Option<String> },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
pub struct Resource {
    uri: String,
    text: Option<String>,
    /// The content of a binary file, in Base64.
    blob: Option<String>,
}

/// A prompt's words and images.
pub struct Prompt {
    pub line: UserMessage,
    pub images: Vec<Image>,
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
pub fn prompt_from_blocks(blocks: Vec<ContentBlock>) -> Result<Prompt, RpcError> {
    let (mut line, mut attached, mut images) = (String::new(), String::new(), Vec::new());
    for block in blocks {
        let (uri, image) = match block {
            ContentBlock::Text { text } => {
                line += &text;
                continue;
            }
            ContentBlock::ResourceLink { uri } => (uri, None),
            ContentBlock::Image { data, uri } => {
                let name = uri.unwrap_or_else(|| format!("number {}", images.len() + 1));
                let image = Image::from_base64(&name, &data);
                (name, Some(image))
            }
            ContentBlock::Resource { resource: Resource { uri, text, blob } } => {
                attached
                    .extend(text.map(|text| format!("\n\n{uri} holds:\n{}", fenced("", &text))));
                let image = blob.map(|data| Image::from_base64(&uri, &data));
                (uri, image.filter(|it| !matches!(it, Err(ImageProblem::OtherFormat))))
            }
        };
        match image {
            // The image's address is left out, or the file would be read and sent a second time.
            Some(Ok(image)) => {
                images.push(image);
                line += &format!(" [image {}] ", images.len());
            }
            Some(Err(problem)) => {
                return Err(RpcError::invalid(format!("the image {uri} {problem}")));
            }
            None => line += &format!(" {uri} "),
        }
    }
    let typed =
        proofmark_app::input::normalize(&line).ok_or(RpcError::invalid("the prompt is empty"))?;
    // An attached file must not become a part of a shell command.
    let text = match commands::shell_command(&typed) {
        Some(_) => typed.clone(),
        None => proofmark_app::input::normalize(&(line + &attached)).unwrap_or_default(),
    };
    Ok(Prompt { line: UserMessage { text, typed }, images })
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
