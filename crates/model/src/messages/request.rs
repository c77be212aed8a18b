//! A conversation as the body of a request.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call_ids::CallIds;
use crate::format::Request;
use crate::prefix::with_intactness;
use crate::{Message, Tool, ToolCall, Turn};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: Option<u32>,
    #[serde(flatten)]
    effort: Option<Value>,
    /// A breakpoint that the server puts on the last block, so that no earlier byte has to change.
    cache_control: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<Value>,
    /// Last, so that a longer conversation only adds to the end of the body.
    messages: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: String,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: String,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

pub(crate) fn body(request: &Request) -> serde_json::Result<String> {
    let Request { endpoint, conversation, max_output_tokens } = request;
    let breakpoint = json!({"type": "ephemeral"});
    let system = &conversation.system;
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        max_tokens: *max_output_tokens,
        effort: endpoint.effort.as_ref().map(
            |effort| json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}),
        ),
        tools: conversation.tools.iter().map(tool).collect(),
        // This breakpoint outlives a compaction, and serves every agent of a run.
        system: (!system.trim().is_empty())
            .then(|| json!([{"type": "text", "text": system, "cache_control": breakpoint}])),
        cache_control: breakpoint,
        messages: entries(request),
    })
}

fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

fn entries<'a>(request: &Request<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut ids = CallIds::default();
    for (message, is_intact) in with_intactness(request.conversation, &request.endpoint.name) {
        let (role, mut content) = match message {
            Message::User { text } => ("user", vec![Block::Text { text }]),
            Message::Assistant(turn) => ("assistant", blocks(turn, is_intact, &mut ids)),
            Message::ToolResult { call_id, ok, output } => {
                let tool_use_id = ids.for_result(call_id);
                // An error with no content is refused.
                let is_error = !ok && !output.is_empty();
                ("user", vec![Block::ToolResult { tool_use_id, content: output, is_error }])
            }
        };
        // So are blank text and an empty message.
        content.retain(|block| !matches!(block, Block::Text { text } if text.trim().is_empty()));
        match entries.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == role && matches!(message, Message::ToolResult { .. }) => {
                last.content.extend(content)
            }
            _ => entries.push(Entry { role, content }),
        }
    }
    entries
}

/// A signature covers all that came before its block, so thinking goes back only while that
/// `is_intact`.
fn blocks<'a>(turn: &'a Turn, is_intact: bool, ids: &mut CallIds<'a>) -> Vec<Block<'a>> {
    let mut calls = turn.calls.iter().map(|call| tool_use(call, ids));
    let kept = if is_intact { &turn.reasoning.parts[..] } else { &[] };
    let mut blocks: Vec<_> = kept
        .iter()
        .filter_map(|part| match part["type"].as_str()? {
            "tool_use" => calls.next(),
            "text" => Some(Block::Text { text: part["text"].as_str()? }),
            _ => Some(Block::Verbatim(part)),
        })
        .collect();
    if kept.is_empty() {
        blocks.push(Block::Text { text: &turn.text });
    }
    blocks.extend(calls);
    blocks
}

fn tool_use<'a>(call: &'a ToolCall, ids: &mut CallIds<'a>) -> Block<'a> {
    let input = serde_json::from_str(call.sendable_arguments()).expect("they are a JSON object");
    Block::ToolUse { id: ids.for_call(&call.id), name: &call.name, input }
}
