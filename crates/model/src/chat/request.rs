//! Serializes a conversation as the body of a chat-completions request.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::{Value, json};

use super::{SIGNATURES, THINKING};
use crate::endpoint::Endpoint;
use crate::format::RequestParts;
use crate::provider::EffortField;
use crate::{Message, ModelReply, ToolCall, ToolDefinition};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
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
    content: Content<'a>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, Cow<'a, Value>>,
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Value),
}

impl Default for Content<'_> {
    fn default() -> Self {
        Content::Text("")
    }
}

#[derive(Serialize)]
struct Call<'a> {
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Cow<'a, Value>,
    function: Function<'a>,
    id: Cow<'a, str>,
    r#type: &'static str,
}

#[derive(Serialize)]
struct Function<'a> {
    arguments: &'a str,
    name: &'a str,
}

pub(crate) fn body(request: &RequestParts) -> serde_json::Result<String> {
    let RequestParts { endpoint, conversation, max_output_tokens } = request;
    let quirks = &endpoint.quirks;
    let mut messages = Vec::with_capacity(conversation.messages.len() + 1);
    messages.push(text("system", &conversation.system));
    for next in conversation.messages.iter().map(|each| message(each, endpoint)) {
        if quirks.is_strict_like_mistral
            && next.role == "user"
            && messages.last().is_some_and(|it| it.role == "tool")
        {
            messages.push(text("assistant", "I have the results."));
        }
        messages.push(next);
    }
    let is_claude = quirks.forwards_cache_control && endpoint.model.contains("anthropic/");
    serde_json::to_string(&Body {
        model: &endpoint.model,
        stream: true,
        stream_options: (!quirks.is_strict_like_mistral).then(|| json!({"include_usage": true})),
        cache_control: is_claude.then(|| json!({"type": "ephemeral"})),
        max_tokens: *max_output_tokens,
        effort: endpoint.effort.as_ref().map(|effort| match quirks.effort {
            EffortField::Flat => json!({"reasoning_effort": effort}),
            EffortField::Nested => json!({"reasoning": {"effort": effort}}),
        }),
        tools: conversation.tools.iter().map(tool).collect(),
        messages,
    })
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({"type": "function", "function": {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }})
}

fn text<'a>(role: &'static str, text: &'a str) -> WireMessage<'a> {
    WireMessage { role, content: Content::Text(text), ..WireMessage::default() }
}

fn message<'a>(message: &'a Message, endpoint: &'a Endpoint) -> WireMessage<'a> {
    match message {
        Message::User { text: words } => text("user", words),
        Message::Image(image) => {
            let part = json!({"type": "image_url", "image_url": {"url": image.data_url()}});
            WireMessage { content: Content::Parts(json!([part])), ..text("user", "") }
        }
        Message::Assistant(reply) => assistant(reply, endpoint),
        Message::ToolResult { call_id: id, output, .. } => {
            WireMessage { tool_call_id: Some(call_id(id, endpoint)), ..text("tool", output) }
        }
    }
}

fn assistant<'a>(reply: &'a ModelReply, endpoint: &'a Endpoint) -> WireMessage<'a> {
    let quirks = &endpoint.quirks;
    let kept = reply.reasoning.parts_for(&endpoint.name).first().unwrap_or(&Value::Null);
    let calls = reply.calls.iter().enumerate();
    let mut tool_calls: Vec<_> =
        calls.map(|(at, it)| call(it, &kept[SIGNATURES][at], endpoint)).collect();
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
    let content = match &kept[THINKING] {
        Value::Null => Content::Text(&reply.text),
        thinking if reply.text.is_empty() => Content::Parts(json!([thinking])),
        thinking => Content::Parts(json!([thinking, {"type": "text", "text": reply.text}])),
    };
    WireMessage { role: "assistant", content, reasoning, tool_calls, tool_call_id: None }
}

fn call<'a>(call: &'a ToolCall, signature: &'a Value, endpoint: &Endpoint) -> Call<'a> {
    let function = Function { name: &call.name, arguments: call.sendable_arguments() };
    let id = call_id(&call.id, endpoint);
    Call { id, r#type: "function", function, extra_content: Cow::Borrowed(signature) }
}

/// The id as the server takes it. One that another provider made may not be of Mistral's form.
fn call_id<'a>(id: &'a str, endpoint: &Endpoint) -> Cow<'a, str> {
    let is_mistrals = id.len() == 9 && id.bytes().all(|it| it.is_ascii_alphanumeric());
    if is_mistrals || !endpoint.quirks.is_strict_like_mistral {
        return id.into();
    }
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    format!("{:09x}", hasher.finish() >> 28).into()
}
