//! Serializes a conversation as the body of a Responses request.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::catalogue::ReasoningControl;
use crate::endpoint::Endpoint;
use crate::format::RequestParts;
use crate::prefix::PrefixHash;
use crate::{Message, ModelReply, ToolCall, ToolDefinition};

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
    /// A hash of the system prompt and tools, which routes requests with the same prefix to the
    /// same cache.
    prompt_cache_key: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    instructions: &'a str,
    /// This field is last, so that each request extends the one before, which providers' caches
    /// need.
    input: Vec<BorrowedJson<'a>>,
}

/// A JSON value that borrows its content, since every message is serialized again for each request.
#[derive(Serialize)]
#[serde(untagged)]
enum BorrowedJson<'a> {
    Text(&'a str),
    Kept(&'a Value),
    Owned(Value),
    Object(BTreeMap<&'a str, BorrowedJson<'a>>),
}

pub(crate) fn body(request: &RequestParts) -> serde_json::Result<String> {
    let RequestParts { endpoint, conversation, max_output_tokens } = request;
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        store: false,
        include: ["reasoning.encrypted_content"],
        max_output_tokens: *max_output_tokens,
        reasoning: reasoning(endpoint),
        prompt_cache_key: format!(
            "proofmark-{:016x}",
            PrefixHash::start(conversation).fingerprint()
        ),
        tools: conversation.tools.iter().map(tool).collect(),
        instructions: &conversation.system,
        input: conversation.messages.iter().flat_map(|each| items(each, &endpoint.name)).collect(),
    })
}

fn reasoning(endpoint: &Endpoint) -> Option<Value> {
    // A summary is asked for only on demand, since OpenAI refuses one to an unverified organisation.
    let wants_summary = endpoint.shows_reasoning && endpoint.reasoning != ReasoningControl::None;
    let fields =
        [("effort", endpoint.effort.as_deref()), ("summary", wants_summary.then_some("auto"))];
    let fields: BTreeMap<_, _> = fields.into_iter().filter(|(_, value)| value.is_some()).collect();
    (!fields.is_empty()).then(|| json!(fields))
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        // Strict mode is off, because it does not allow optional arguments.
        "strict": false,
    })
}

fn items<'a>(message: &'a Message, model: &str) -> Vec<BorrowedJson<'a>> {
    match message {
        Message::User { text } => vec![item(None, [("role", "user"), ("content", text)])],
        Message::Image(image) => {
            let part =
                json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"});
            vec![BorrowedJson::Owned(json!({"role": "user", "content": [part]}))]
        }
        Message::Assistant(reply) => assistant(reply, reply.reasoning.parts_for(model)),
        Message::ToolResult { call_id, output, .. } => {
            let kind = ("type", "function_call_output");
            vec![item(None, [kind, ("call_id", call_id), ("output", output)])]
        }
    }
}

fn assistant<'a>(reply: &'a ModelReply, kept: &'a [Value]) -> Vec<BorrowedJson<'a>> {
    let mut calls = reply.calls.iter();
    let mut items: Vec<_> = kept
        .iter()
        .filter_map(|item| match item["type"].as_str()? {
            "function_call" => Some(function_call(calls.next()?, Some(item))),
            _ => Some(BorrowedJson::Kept(item)),
        })
        .collect();
    if kept.is_empty() && !reply.text.is_empty() {
        items.push(item(None, [("role", "assistant"), ("content", &reply.text)]));
    }
    items.extend(calls.map(|call| function_call(call, None)));
    items
}

fn function_call<'a>(call: &'a ToolCall, kept: Option<&'a Value>) -> BorrowedJson<'a> {
    let (kind, arguments) = (("type", "function_call"), ("arguments", call.sendable_arguments()));
    item(kept, [kind, ("call_id", &call.id), ("name", &call.name), arguments])
}

/// An item made of `fields`, plus any other fields of `kept`, the item as the server sent it.
fn item<'a, const N: usize>(
    kept: Option<&'a Value>,
    fields: [(&'a str, &'a str); N],
) -> BorrowedJson<'a> {
    let kept = kept.and_then(Value::as_object).into_iter().flatten();
    let mut all: BTreeMap<_, _> =
        kept.map(|(name, it)| (&**name, BorrowedJson::Kept(it))).collect();
    all.extend(fields.map(|(name, text)| (name, BorrowedJson::Text(text))));
    BorrowedJson::Object(all)
}
