//! Serializes a conversation as the body of a chat-completions request.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter;

use serde::Serialize;
use serde_json::{Value, json};

use super::SIGNATURES;
use crate::endpoint::Endpoint;
use crate::format::RequestParts;
use crate::provider::EffortField;
use crate::{Message, ModelReply, ToolCall, ToolDefinition};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(flatten)]
    effort: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    /// This field is last, so that each request extends the one before, which providers' caches
    /// need.
    messages: Vec<WireMessage<'a>>,
}

/// One message of a request. It borrows its text, since every message is serialized again for each
/// request.
#[derive(Default, Serialize)]
struct WireMessage<'a> {
    content: &'a str,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, Cow<'a, Value>>,
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
struct Call<'a> {
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Cow<'a, Value>,
    function: Function<'a>,
    id: &'a str,
    r#type: &'static str,
}

#[derive(Serialize)]
struct Function<'a> {
    arguments: &'a str,
    name: &'a str,
}

pub(crate) fn body(request: &RequestParts) -> serde_json::Result<String> {
    let RequestParts { endpoint, conversation, max_output_tokens } = request;
    let system =
        WireMessage { role: "system", content: &conversation.system, ..WireMessage::default() };
    let history = conversation.messages.iter().map(|each| message(each, endpoint));
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        stream_options: json!({"include_usage": true}),
        max_tokens: *max_output_tokens,
        effort: endpoint.effort.as_ref().map(|effort| match endpoint.quirks.effort {
            EffortField::Flat => json!({"reasoning_effort": effort}),
            EffortField::Nested => json!({"reasoning": {"effort": effort}}),
        }),
        tools: conversation.tools.iter().map(tool).collect(),
        messages: iter::once(system).chain(history).collect(),
    })
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({"type": "function", "function": {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }})
}

fn message<'a>(message: &'a Message, endpoint: &'a Endpoint) -> WireMessage<'a> {
    match message {
        Message::User { text } => {
            WireMessage { role: "user", content: text, ..WireMessage::default() }
        }
        Message::Assistant(reply) => assistant(reply, endpoint),
        Message::ToolResult { call_id, output, .. } => WireMessage {
            role: "tool",
            tool_call_id: Some(call_id),
            content: output,
            ..WireMessage::default()
        },
    }
}

fn assistant<'a>(reply: &'a ModelReply, endpoint: &'a Endpoint) -> WireMessage<'a> {
    let quirks = &endpoint.quirks;
    let kept = reply.reasoning.parts_for(&endpoint.name).first().unwrap_or(&Value::Null);
    let calls = reply.calls.iter().enumerate();
    let mut tool_calls: Vec<_> = calls.map(|(at, it)| call(it, &kept[SIGNATURES][at])).collect();
    // Gemini signs only the first of several parallel calls, so only that call needs a placeholder.
    if let Some(placeholder) = quirks.placeholder_signature
        && let Some(first) = tool_calls.first_mut().filter(|it| it.extra_content.is_null())
    {
        first.extra_content = Cow::Owned(json!({"google": {"thought_signature": placeholder}}));
    }
    let mut reasoning = BTreeMap::new();
    if let Some(field) = quirks.required_reasoning_field {
        // Send a space, since the provider treats an empty string as a missing field.
        reasoning.insert(field, Cow::Owned(" ".into()));
    }
    if let Some(field) = quirks.reasoning_fields.iter().find(|field| !kept[field].is_null()) {
        reasoning.insert(field, Cow::Borrowed(&kept[field]));
    }
    WireMessage {
        role: "assistant",
        content: &reply.text,
        reasoning,
        tool_calls,
        tool_call_id: None,
    }
}

fn call<'a>(call: &'a ToolCall, signature: &'a Value) -> Call<'a> {
    let function = Function { name: &call.name, arguments: call.sendable_arguments() };
    Call { id: &call.id, r#type: "function", function, extra_content: Cow::Borrowed(signature) }
}
