//! Asks Ollama for the context window with which it serves a model.
//!
//! That window is set when Ollama loads the model, and is often far below what the model allows.
//! The chat-completions API can neither report nor change it.

use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::http::HttpTransport;

/// Returns `None` if the server does not say. The first request then reports any real fault.
pub(crate) async fn served_window(http: &HttpTransport, endpoint: &Endpoint) -> Option<u32> {
    let root = endpoint.base_url.path().trim_end_matches('/').trim_end_matches("/v1");
    // With no prompt, this only loads the model. It also replaces a copy that another client had
    // loaded with a larger window, as the first real request would.
    let load = json!({"model": endpoint.model, "stream": false});
    http.call_json(endpoint, &format!("{root}/api/generate"), Some(load)).await?;
    let running = http.call_json(endpoint, &format!("{root}/api/ps"), None).await?;
    let is_ours = |model: &&Value| {
        let name = model["name"].as_str().unwrap_or_default();
        [name, name.trim_end_matches(":latest")]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&endpoint.model))
    };
    let tokens = running["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()?;
    u32::try_from(tokens).ok().filter(|tokens| *tokens > 0)
}
