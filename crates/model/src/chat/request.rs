//! A conversation as the body of a request.

use std::iter;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::choice::Endpoint;
use crate::provider::{EffortField, Provider};
use crate::{Conversation, Message, Tool, ToolCall, Turn};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(flatten)]
    effort: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    /// Last, so that a longer conversation only adds to the end of the body.
    messages: Vec<Value>,
}

pub(super) fn body(endpoint: &Endpoint, conversation: &Conversation) -> String {
    let provider = endpoint.provider;
    let system = json!({"role": "system", "content": conversation.system});
    let history = conversation.messages.iter().map(|each| message(each, provider));
    let body = Body {
        model: &endpoint.model,
        stream: true,
        stream_options: json!({"include_usage": true}),
        effort: endpoint.effort.as_ref().map(|effort| match provider.effort {
            EffortField::Flat => json!({"reasoning_effort": effort}),
            EffortField::Nested => json!({"reasoning": {"effort": effort}}),
        }),
        tools: conversation.tools.iter().map(tool).collect(),
        messages: iter::once(system).chain(history).collect(),
    };
    serde_json::to_string(&body).expect("strings and JSON values always serialize")
}

fn tool(tool: &Tool) -> Value {
    json!({"type": "function", "function": {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }})
}

fn message(message: &Message, provider: &Provider) -> Value {
    match message {
        Message::User { text } => json!({"role": "user", "content": text}),
        Message::Assistant(turn) => assistant(turn, provider),
        Message::ToolResult { call_id, output, .. } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": output})
        }
    }
}

fn assistant(turn: &Turn, provider: &Provider) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text});
    if !turn.calls.is_empty() {
        message["tool_calls"] = turn.calls.iter().map(call).collect();
    }
    if let Some(field) = provider.required_reasoning_field {
        // An empty string would count as missing.
        message[field] = " ".into();
    }
    let mut fields = provider.reasoning_fields.iter();
    if let Some((field, reasoning)) = fields.find_map(|name| turn.reasoning.get_key_value(*name)) {
        message[field] = reasoning.clone();
    }
    message
}

fn call(call: &ToolCall) -> Value {
    // Servers parse past arguments for their chat template. Sent back, a malformed call would
    // have every later request refused.
    let well_formed = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
    let arguments = if well_formed { &call.arguments } else { "{}" };
    let function = json!({"name": call.name, "arguments": arguments});
    json!({"id": call.id, "type": "function", "function": function})
}
