//! A fingerprint of what a model had been shown, to tell later whether it was edited since.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Conversation, Message};

/// Should a release of Rust change this hash, older turns only count as edited, which is safe.
pub(crate) struct Prefix(DefaultHasher);

impl Prefix {
    /// Of what comes before the first message.
    pub fn start(conversation: &Conversation) -> Self {
        let mut hasher = DefaultHasher::new();
        conversation.system.hash(&mut hasher);
        for tool in &conversation.tools {
            (&tool.name, &tool.description, tool.parameters.to_string()).hash(&mut hasher);
        }
        Prefix(hasher)
    }

    pub fn whole(conversation: &Conversation) -> Self {
        let mut prefix = Prefix::start(conversation);
        conversation.messages.iter().for_each(|message| prefix.add(message));
        prefix
    }

    pub fn add(&mut self, message: &Message) {
        match message {
            Message::User { text } => text.hash(&mut self.0),
            Message::Assistant(turn) => {
                (&turn.text, &turn.calls, turn.reasoning.parts.len()).hash(&mut self.0)
            }
            Message::ToolResult { call_id, ok, output } => (call_id, ok, output).hash(&mut self.0),
        }
    }

    pub fn fingerprint(&self) -> u64 {
        self.0.finish()
    }
}

/// Each message, and whether it is a turn that `model` wrote after exactly what now precedes it.
pub(crate) fn with_intactness<'a>(
    conversation: &'a Conversation,
    model: &'a str,
) -> impl Iterator<Item = (&'a Message, bool)> {
    let mut prefix = Prefix::start(conversation);
    conversation.messages.iter().map(move |message| {
        let is_intact = matches!(message, Message::Assistant(turn)
            if turn.reasoning.model == model && turn.reasoning.prefix == prefix.fingerprint());
        prefix.add(message);
        (message, is_intact)
    })
}
