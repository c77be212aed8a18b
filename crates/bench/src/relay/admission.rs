//! Which requests the relay lets through.

use proofmark_model::Upstream;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::arm::route;

/// Tools that the client runs. Any other is the provider's own, and may reach the web.
const CLIENT_TOOLS: [&str; 5] = ["function", "custom", "namespace", "local_shell", "tool_search"];

#[derive(Deserialize)]
struct Request {
    model: String,
    tools: Option<Vec<Tool>>,
    /// Other ways in which providers offer the web.
    mcp_servers: Option<Vec<IgnoredAny>>,
    plugins: Option<Vec<IgnoredAny>>,
    web_search_options: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Tool {
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// The upstream that a request is for, or why it goes to none.
pub fn upstream_for<'a>(
    upstreams: &'a [Upstream],
    path: &str,
    body: &str,
) -> Result<&'a Upstream, String> {
    let request: Request = serde_json::from_str(body)
        .map_err(|error| format!("this is not a request to a model: {error}"))?;
    let mut kinds = request.tools.iter().flatten().filter_map(|tool| tool.kind.as_deref());
    if let Some(hosted) = kinds.find(|kind| !CLIENT_TOOLS.contains(kind)) {
        return Err(format!("the provider's own tool `{hosted}` is a way out of the container"));
    }
    let lists = [request.mcp_servers, request.plugins];
    if request.web_search_options.is_some() || lists.iter().flatten().any(|it| !it.is_empty()) {
        return Err("the provider's access to the web is a way out of the container".into());
    }
    let serves = |it: &&Upstream| it.model() == request.model && route(it) + &it.path() == path;
    upstreams.iter().find(serves).ok_or(format!("the arm has no model {} at {path}", request.model))
}
