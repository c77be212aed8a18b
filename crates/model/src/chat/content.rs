//! Reads a message's `content`, which most servers send as text and Mistral as a list of parts.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::THINKING;
use crate::ReplyProgress;
use crate::format::OnProgress;

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Content {
    Text(String),
    Parts(Vec<Value>),
}

impl Content {
    /// Adds the content to a reply's `text`, and any thinking in it to the reply's `reasoning`.
    pub fn add_to(
        self,
        text: &mut String,
        reasoning: &mut Map<String, Value>,
        on_progress: OnProgress,
    ) {
        let mut add_text = |more: &str| {
            on_progress(ReplyProgress::Text(more));
            text.push_str(more);
        };
        let parts = match self {
            Content::Text(more) => return add_text(&more),
            Content::Parts(parts) => parts,
        };
        for part in parts {
            match part["type"].as_str() {
                Some("text") => add_text(part["text"].as_str().unwrap_or_default()),
                Some("thinking") => add_thinking(&part, reasoning, on_progress),
                _ => {}
            }
        }
    }
}

/// Joins the streamed pieces into one part, which is the form in which they are sent back.
fn add_thinking(piece: &Value, reasoning: &mut Map<String, Value>, on_progress: OnProgress) {
    let empty = || json!({"type": "thinking", "thinking": [{"type": "text", "text": ""}]});
    let whole = reasoning.entry(THINKING).or_insert_with(empty);
    let chunks = piece["thinking"].as_array().into_iter().flatten().map(|chunk| &chunk["text"]);
    for more in chunks.chain([&piece["thinking"]]).filter_map(Value::as_str) {
        on_progress(ReplyProgress::Reasoning(more));
        if let Value::String(text) = &mut whole["thinking"][0]["text"] {
            text.push_str(more);
        }
    }
    if piece["signature"].is_string() {
        whole["signature"] = piece["signature"].clone();
    }
}
