//! A conversation as the body of a request.

use std::iter;

use serde::Serialize;
use serde_json::{Value, json};

use super::SIGNATURES;
use crate::choice::Endpoint;
use crate::format::Request;
use crate::provider::EffortField;
use crate::{Message, Tool, ToolCall, Turn};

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
    /// Last, so that a longer conversation only adds to the end of the body.
    messages: Vec<Value>,
}

pub(crate) fn body(request: &Request) -> serde_json::Result<String> {
    let Request { endpoint, conversation, max_output_tokens } = request;
    let system = json!({"role": "system", "content": conversation.system});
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

fn tool(tool: &Tool) -> Value {
    json!({"type": "function", "function": {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }})
}

fn message(message: &Message, endpoint: &Endpoint) -> Value {
    match message {
        Message::User { text } => json!({"role": "user", "content": text}),
        Message::Assistant(turn) => assistant(turn, endpoint),
        Message::ToolResult { call_id, output, .. } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": output})
        }
    }
}

fn assistant(turn: &Turn, endpoint: &Endpoint) -> Value {
    let quirks = &endpoint.quirks;
    let reasoning = turn.reasoning.parts_for(&endpoint.name).first().unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": turn.text});
    if !turn.calls.is_empty() {
        let calls = turn.calls.iter().enumerate();
        let mut calls: Value =
            calls.map(|(at, each)| call(each, &reasoning[SIGNATURES][at])).collect();
        // Of parallel calls, only the first is signed.
        if let Some(stand_in) = quirks.stand_in_signature
            && reasoning[SIGNATURES][0].is_null()
        {
            calls[0]["extra_content"] = json!({"google": {"thought_signature": stand_in}});
        }
        message["tool_calls"] = calls;
    }
    if let Some(field) = quirks.required_reasoning_field {
        // An empty string would count as missing.
        message[field] = " ".into();
    }
    if let Some(field) = quirks.reasoning_fields.iter().find(|field| !reasoning[field].is_null()) {
        message[field] = reasoning[field].clone();
    }
    message
}

fn call(call: &ToolCall, signature: &Value) -> Value {
    let function = json!({"name": call.name, "arguments": call.sendable_arguments()});
    let mut call = json!({"id": call.id, "type": "function", "function": function});
    if !signature.is_null() {
        call["extra_content"] = signature.clone();
    }
    call
}
