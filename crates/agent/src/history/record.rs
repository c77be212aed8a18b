//! The records that make up a conversation, in memory and in its log.

use proofmark_model::{Image, Message, ModelReply, ToolDefinition};
use proofmark_secrets::{redact_in_place, redact_json};
use serde::{Deserialize, Serialize};

/// One change to a conversation, stored as one line of its log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HistoryRecord {
    Prompt {
        system: String,
        tools: Vec<ToolDefinition>,
    },
    /// A message from the user. Compaction never removes these.
    User(String),
    /// A message from Proofmark, which is sent to the model with the user's role.
    Note(String),
    Image(Image),
    Reply(ModelReply),
    Result {
        call_id: String,
        ok: bool,
        output: String,
    },
    /// The shorter list of messages that replaces all earlier messages.
    Compacted(Vec<Message>),
}

impl HistoryRecord {
    /// Removes secrets. Requests, logs and trajectories are all built from records, so redacting
    /// here keeps secrets out of all three.
    pub(super) fn redacted(mut self) -> Self {
        let redact_reply = |reply: &mut ModelReply| {
            reply
                .calls
                .iter_mut()
                .for_each(|call| call.arguments = redact_json(&call.arguments).into());
            redact_in_place(&mut reply.text);
        };
        match &mut self {
            HistoryRecord::Prompt { system: text, .. }
            | HistoryRecord::User(text)
            | HistoryRecord::Note(text)
            | HistoryRecord::Result { output: text, .. } => redact_in_place(text),
            HistoryRecord::Reply(reply) => redact_reply(reply),
            HistoryRecord::Image(image) => redact_in_place(&mut image.name),
            HistoryRecord::Compacted(messages) => {
                messages.iter_mut().for_each(|message| match message {
                    Message::User { text } | Message::ToolResult { output: text, .. } => {
                        redact_in_place(text)
                    }
                    Message::Assistant(reply) => redact_reply(reply),
                    Message::Image(image) => redact_in_place(&mut image.name),
                })
            }
        }
        self
    }
}
