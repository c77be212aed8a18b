//! Hashes the conversation that a model replied to, to detect later whether that part was edited,
//! for example by compaction.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Conversation, Message};

/// A running hash of a conversation. If a Rust release changes the hash function, older replies
/// only count as edited, which is safe.
pub(crate) struct PrefixHash(DefaultHasher);

impl PrefixHash {
    /// The hash of the system prompt and the tools.
    pub fn start(conversation: &Conversation) -> Self {
        let mut hasher = DefaultHasher::new();
        conversation.system.hash(&mut hasher);
        for tool in &conversation.tools {
            (&tool.name, &tool.description, tool.parameters.to_string()).hash(&mut hasher);
        }
        PrefixHash(hasher)
    }

    pub fn whole(conversation: &Conversation) -> Self {
        let mut prefix = PrefixHash::start(conversation);
        conversation.messages.iter().for_each(|message| prefix.add(message));
        prefix
    }

    pub fn add(&mut self, message: &Message) {
        match message {
            Message::User { text } => text.hash(&mut self.0),
            Message::Image(image) => (&image.name, image.data.len()).hash(&mut self.0),
            Message::Assistant(reply) => {
                (&reply.text, &reply.calls, reply.reasoning.parts.len()).hash(&mut self.0)
            }
            Message::ToolResult { call_id, ok, output } => (call_id, ok, output).hash(&mut self.0),
        }
    }

    pub fn fingerprint(&self) -> u64 {
        self.0.finish()
    }
}

/// Each message, with whether it is a reply that `model` wrote after exactly the messages that now
/// precede it.
pub(crate) fn with_prefix_unchanged<'a>(
    conversation: &'a Conversation,
    model: &'a str,
) -> impl Iterator<Item = (&'a Message, bool)> {
    let mut prefix = PrefixHash::start(conversation);
    conversation.messages.iter().map(move |message| {
        let prefix_is_unchanged = matches!(message, Message::Assistant(reply)
            if reply.reasoning.model == model && reply.reasoning.prefix == prefix.fingerprint());
        prefix.add(message);
        (message, prefix_is_unchanged)
    })
}
