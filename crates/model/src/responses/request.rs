//! A conversation as the body of a request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::format::Request;
use crate::prefix::Prefix;
use crate::{Message, Tool, ToolCall, Turn};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    include: [&'static str; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    /// Requests that start alike go to the same cache.
    prompt_cache_key: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    instructions: &'a str,
    /// Last, so that a longer conversation only adds to the end of the body.
    input: Vec<Value>,
}

pub(crate) fn body(request: &Request) -> serde_json::Result<String> {
    let Request { endpoint, conversation, max_output_tokens } = request;
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        store: false,
        include: ["reasoning.encrypted_content"],
        max_output_tokens: *max_output_tokens,
        reasoning: endpoint.effort.as_ref().map(|effort| json!({"effort": effort})),
        prompt_cache_key: format!("proofmark-{:016x}", Prefix::start(conversation).fingerprint()),
        tools: conversation.tools.iter().map(tool).collect(),
        instructions: &conversation.system,
        input: conversation.messages.iter().flat_map(|each| items(each, &endpoint.name)).collect(),
    })
}

fn tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        // A strict schema can have no optional argument.
        "strict": false,
    })
}

fn items(message: &Message, model: &str) -> Vec<Value> {
    match message {
        Message::User { text } => vec![json!({"role": "user", "content": text})],
        Message::Assistant(turn) => assistant(turn, turn.reasoning.parts_for(model)),
        Message::ToolResult { call_id, output, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": output})]
        }
    }
}

fn assistant(turn: &Turn, kept: &[Value]) -> Vec<Value> {
    let mut calls = turn.calls.iter();
    let mut items: Vec<_> = kept
        .iter()
        .filter_map(|item| match item["type"].as_str()? {
            "function_call" => Some(function_call(calls.next()?, item.clone())),
            _ => Some(item.clone()),
        })
        .collect();
    if kept.is_empty() && !turn.text.is_empty() {
        items.push(json!({"role": "assistant", "content": turn.text}));
    }
    items.extend(calls.map(|call| function_call(call, json!({"type": "function_call"}))));
    items
}

fn function_call(call: &ToolCall, mut item: Value) -> Value {
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    item["arguments"] = call.sendable_arguments().into();
    item
}
