//! Decides which requests the relay forwards to a provider.

use proofmark_model::Upstream;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::arm::route;

/// The types of tool that run in the client. Any other type runs at the provider, and may reach the
/// web.
const CLIENT_TOOLS: [&str; 5] = ["function", "custom", "namespace", "local_shell", "tool_search"];

/// The fields of a model request that the relay checks, in any of the supported wire formats.
#[derive(Deserialize)]
struct ModelRequest {
    model: String,
    tools: Option<Vec<ToolDeclaration>>,
    /// This field and the next two are further ways in which providers offer web access.
    mcp_servers: Option<Vec<IgnoredAny>>,
    plugins: Option<Vec<IgnoredAny>>,
    web_search_options: Option<IgnoredAny>,
    #[serde(default, alias = "input")]
    messages: Value,
}

#[derive(Deserialize)]
struct ToolDeclaration {
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Returns the upstream to which a request may be forwarded, or the reason for refusing the
/// request.
pub fn upstream_for<'a>(
    upstreams: &'a [Upstream],
    path: &str,
    body: &str,
) -> Result<&'a Upstream, String> {
    let request: ModelRequest = serde_json::from_str(body)
        .map_err(|error| format!("this is not a request to a model: {error}"))?;
    let mut kinds = request.tools.iter().flatten().filter_map(|tool| tool.kind.as_deref());
    if let Some(hosted) = kinds.find(|kind| !CLIENT_TOOLS.contains(kind)) {
        return Err(format!("the provider's own tool `{hosted}` is a way out of the container"));
    }
    let lists = [request.mcp_servers, request.plugins];
    if request.web_search_options.is_some() || lists.iter().flatten().any(|it| !it.is_empty()) {
        return Err("the provider's access to the web is a way out of the container".into());
    }
    if links_to_a_file(&request.messages) {
        return Err("an address for the provider to fetch is a way out of the container".into());
    }
    let serves = |it: &&Upstream| it.model() == request.model && route(it) + &it.path() == path;
    upstreams.iter().find(serves).ok_or(format!("the arm has no model {} at {path}", request.model))
}

/// Whether a part of a conversation refers to an image or a document by a URL, which the provider
/// would fetch.
fn links_to_a_file(part: &Value) -> bool {
    let is_link = |key: &str| part[key].as_str().is_some_and(|it| !it.starts_with("data:"));
    match part {
        Value::Array(parts) => parts.iter().any(links_to_a_file),
        // The provider does not fetch a URL that appears in a tool call's arguments.
        Value::Object(_) if part["type"] == "tool_use" => false,
        Value::Object(fields) => {
            ["url", "image_url", "file_url"].into_iter().any(is_link)
                || fields.values().any(links_to_a_file)
        }
        _ => false,
    }
}
