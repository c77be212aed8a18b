//! The types of a conversation, independent of any wire format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Image, Usage};

/// Everything that is sent to a model. As long as messages are only appended, each request extends
/// the previous one byte for byte, so the provider's prompt cache applies.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    pub messages: Vec<Message>,
}

impl Conversation {
    pub fn new(system: String, tools: Vec<ToolDefinition>) -> Self {
        Conversation { system, tools, messages: Vec::new() }
    }

    /// A copy with text in place of each image, or `None` if there is no image.
    pub(crate) fn without_images(&self) -> Option<Self> {
        self.messages.iter().any(|it| matches!(it, Message::Image(_))).then(|| {
            let mut copy = self.clone();
            copy.messages.iter_mut().for_each(Message::leave_out_image);
            copy
        })
    }
}

/// The name, description and argument schema of a tool that the model may call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
}

impl ToolDefinition {
    pub fn new(name: &str, description: &str, parameters: Value) -> Self {
        ToolDefinition { name: name.to_owned(), description: description.to_owned(), parameters }
    }
}

/// One message of a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
    },
    /// An image from the user, or one that a tool has read.
    Image(Image),
    Assistant(ModelReply),
    ToolResult {
        call_id: String,
        ok: bool,
        output: String,
    },
}

impl Message {
    /// If this is an image, replaces it with a line that says so.
    pub fn leave_out_image(&mut self) {
        if let Message::Image(image) = self {
            *self = Message::User { text: image.placeholder() };
        }
    }
}

/// One complete reply from the model: its text, its tool calls and its usage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelReply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Whether the reply was cut off by the output limit.
    pub truncated: bool,
    pub usage: Usage,
    pub(crate) reasoning: Reasoning,
}

impl ModelReply {
    /// Whether the model ended its reply with neither text nor a call.
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.calls.is_empty() && !self.truncated
    }

    /// Whether the reply came with reasoning, which later requests send back.
    pub fn has_reasoning(&self) -> bool {
        self.reasoning.parts.iter().any(|part| match part["type"].as_str() {
            Some(kind) => matches!(kind, "thinking" | "redacted_thinking" | "reasoning"),
            None => part.as_object().is_some_and(|fields| !fields.is_empty()),
        })
    }
}

/// Reasoning data that the provider expects to get back in later requests, in its wire format's own
/// shape. It is sent only to the model that produced it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reasoning {
    /// The model that produced the reasoning, as `PROVIDER/NAME`.
    pub model: String,
    /// The `PrefixHash` of the conversation that the model was replying to.
    pub prefix: u64,
    pub parts: Vec<Value>,
}

impl Reasoning {
    pub fn of(parts: Vec<Value>) -> Self {
        Reasoning { parts, ..Reasoning::default() }
    }

    pub fn parts_for(&self, model: &str) -> &[Value] {
        if self.model == model { &self.parts } else { &[] }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON. Empty arguments become
    /// `{}`.
    pub arguments: String,
}

impl ToolCall {
    /// The arguments to send back in later requests, or `{}` if they are malformed. Servers parse
    /// the arguments of past calls, so a malformed call would get every later request rejected.
    pub(crate) fn sendable_arguments(&self) -> &str {
        let is_object = serde_json::from_str::<Map<String, Value>>(&self.arguments).is_ok();
        if is_object { &self.arguments } else { "{}" }
    }
}
