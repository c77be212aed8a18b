//! A conversation, in terms that belong to no one wire format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Usage;

/// All that a model is shown. While messages are only added, each request extends the last one
/// byte for byte, which is what a provider's cache rewards.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
}

impl Conversation {
    pub fn new(system: String, tools: Vec<Tool>) -> Self {
        Conversation { system, tools, messages: Vec::new() }
    }
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl Tool {
    pub fn new(name: &str, description: &str, parameters: Value) -> Self {
        Tool { name: name.to_owned(), description: description.to_owned(), parameters }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    User { text: String },
    Assistant(Turn),
    ToolResult { call_id: String, ok: bool, output: String },
}

/// One whole reply of the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The output limit ended it, not the model.
    pub truncated: bool,
    pub usage: Usage,
    pub(crate) reasoning: Reasoning,
}

/// What a model wants back with its turn, in its wire format's own shape. No other model gets it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reasoning {
    /// `PROVIDER/NAME`.
    pub model: String,
    /// The fingerprint of all that the model had been shown.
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

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always valid JSON. None at all become `{}`.
    pub arguments: String,
}

impl ToolCall {
    /// Servers parse past arguments. Sent back, a malformed call would have every later request
    /// refused.
    pub(crate) fn sendable_arguments(&self) -> &str {
        let is_object = serde_json::from_str::<Map<String, Value>>(&self.arguments).is_ok();
        if is_object { &self.arguments } else { "{}" }
    }
}
