//! Serializes a conversation as the body of a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call_ids::CallIds;
use super::thinking;
use crate::format::RequestParts;
use crate::prefix::with_prefix_unchanged;
use crate::{Image, Message, ModelReply, ToolCall, ToolDefinition};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: Option<u32>,
    #[serde(flatten)]
    effort: Option<Value>,
    /// A top-level cache breakpoint. The server applies it to the last block, so earlier messages
    /// need not change between requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<Value>,
    /// This field is last, so that each request extends the one before, which providers' caches
    /// need.
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct WireMessage<'a> {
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
    Image {
        source: ImageSource<'a>,
    },
    #[serde(untagged)]
    Verbatim(Cow<'a, Value>),
}

#[derive(Serialize)]
struct ImageSource<'a> {
    r#type: &'static str,
    media_type: &'a str,
    data: &'a str,
}

pub(crate) fn body(request: &RequestParts) -> serde_json::Result<String> {
    let RequestParts { endpoint, conversation, max_output_tokens } = request;
    let breakpoint = json!({"type": "ephemeral"});
    let (system, is_on_block) = (&conversation.system, endpoint.quirks.needs_block_breakpoint);
    let mut messages = wire_messages(request);
    if is_on_block && let Some(last) = messages.last_mut().and_then(|it| it.content.last_mut()) {
        let mut marked = serde_json::to_value(&*last)?;
        marked["cache_control"] = breakpoint.clone();
        *last = Block::Verbatim(Cow::Owned(marked));
    }
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        max_tokens: *max_output_tokens,
        effort: thinking::fields(request),
        tools: conversation.tools.iter().map(tool).collect(),
        // A second breakpoint caches the system prompt, which survives compaction and is shared by
        // every agent of a run.
        system: (!system.trim().is_empty())
            .then(|| json!([{"type": "text", "text": system, "cache_control": breakpoint}])),
        cache_control: (!is_on_block).then_some(breakpoint),
        messages,
    })
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

fn wire_messages<'a>(request: &RequestParts<'a>) -> Vec<WireMessage<'a>> {
    let mut wire_messages: Vec<WireMessage> = Vec::new();
    let mut ids = CallIds::default();
    for (message, prefix_is_unchanged) in
        with_prefix_unchanged(request.conversation, &request.endpoint.name)
    {
        let (role, mut content) = match message {
            Message::User { text } => ("user", vec![Block::Text { text }]),
            Message::Image(Image { media_type, data, .. }) => (
                "user",
                vec![Block::Image { source: ImageSource { r#type: "base64", media_type, data } }],
            ),
            Message::Assistant(reply) => {
                ("assistant", blocks(reply, prefix_is_unchanged, &mut ids))
            }
            Message::ToolResult { call_id, ok, output } => {
                let tool_use_id = ids.for_result(call_id);
                // Anthropic rejects an error result that has no content.
                let is_error = !ok && !output.is_empty();
                ("user", vec![Block::ToolResult { tool_use_id, content: output, is_error }])
            }
        };
        // Anthropic also rejects blank text blocks and empty messages.
        content.retain(|block| !matches!(block, Block::Text { text } if text.trim().is_empty()));
        match wire_messages.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == role && matches!(message, Message::ToolResult { .. }) => {
                last.content.extend(content)
            }
            _ => wire_messages.push(WireMessage { role, content }),
        }
    }
    wire_messages
}

/// The content blocks of a past reply. A thinking block's signature covers everything before it, so
/// thinking is sent back only if `prefix_is_unchanged`.
fn blocks<'a>(
    reply: &'a ModelReply,
    prefix_is_unchanged: bool,
    ids: &mut CallIds<'a>,
) -> Vec<Block<'a>> {
    let mut calls = reply.calls.iter().map(|call| tool_use(call, ids));
    let kept = if prefix_is_unchanged { &reply.reasoning.parts[..] } else { &[] };
    let mut blocks: Vec<_> = kept
        .iter()
        .filter_map(|part| match part["type"].as_str()? {
            "tool_use" => calls.next(),
            "text" => Some(Block::Text { text: part["text"].as_str()? }),
            _ => Some(Block::Verbatim(Cow::Borrowed(part))),
        })
        .collect();
    if kept.is_empty() {
        blocks.push(Block::Text { text: &reply.text });
    }
    blocks.extend(calls);
    blocks
}

fn tool_use<'a>(call: &'a ToolCall, ids: &mut CallIds<'a>) -> Block<'a> {
    let input = serde_json::from_str(call.sendable_arguments()).expect("they are a JSON object");
    Block::ToolUse { id: ids.for_call(&call.id), name: &call.name, input }
}
