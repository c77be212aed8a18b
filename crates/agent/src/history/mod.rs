//! Builds a conversation from a series of records. Replaying a log's records gives the same
//! conversation again.

mod log;
mod record;

use proofmark_model::{Conversation, Message, ToolCall};
use serde::Serialize;

use crate::Error;
pub use log::{ConversationListing, ConversationLog, ConversationOwner};
pub(crate) use record::HistoryRecord;

/// The result that the model reads for a call that was interrupted.
pub(crate) const CUT_SHORT: &str = "Cut short. The call may have taken effect.";

/// An image takes about as many tokens as this much text, whatever the size of its file.
const IMAGE_BYTES: usize = 8_000;

/// The current state of a conversation, and the log that each new record is appended to.
#[derive(Debug)]
pub(crate) struct History {
    conversation: Conversation,
    /// The size of the conversation as JSON. It is updated with each record, since every step needs
    /// it.
    bytes: usize,
    user_messages: Vec<String>,
    calls_answered: u32,
    log: Option<ConversationLog>,
    /// Whether records were replayed from a log. [`History::take_is_resumed`] clears it.
    is_resumed: bool,
}

impl History {
    /// Replays the records in `log`, if there is one.
    pub fn new(mut log: Option<ConversationLog>) -> Self {
        let records = log.as_mut().map(ConversationLog::take_records).unwrap_or_default();
        let conversation = Conversation::new(String::new(), Vec::new());
        let mut history = History {
            bytes: bytes_of(&conversation),
            conversation,
            user_messages: Vec::new(),
            calls_answered: 0,
            log,
            is_resumed: !records.is_empty(),
        };
        // Redact again, since an earlier release, or a process that knew fewer secrets, may have
        // written the log.
        records.into_iter().for_each(|record| history.apply(record.redacted()));
        history
    }

    pub fn add(&mut self, record: HistoryRecord) -> Result<(), Error> {
        let record = record.redacted();
        self.log.iter_mut().try_for_each(|log| log.append(&record))?;
        self.apply(record);
        Ok(())
    }

    fn apply(&mut self, record: HistoryRecord) {
        let messages = &mut self.conversation.messages;
        let only_adds = !messages.is_empty()
            && !matches!(record, HistoryRecord::Prompt { .. } | HistoryRecord::Compacted(_));
        match record {
            HistoryRecord::Prompt { system, tools } => {
                (self.conversation.system, self.conversation.tools) = (system, tools);
            }
            HistoryRecord::User(text) => {
                self.user_messages.push(text.clone());
                messages.push(Message::User { text });
            }
            HistoryRecord::Note(text) => messages.push(Message::User { text }),
            HistoryRecord::Image(image) => messages.push(Message::Image(image)),
            HistoryRecord::Reply(reply) => messages.push(Message::Assistant(reply)),
            HistoryRecord::Result { call_id, ok, output } => {
                self.calls_answered += 1;
                messages.push(Message::ToolResult { call_id, ok, output });
            }
            HistoryRecord::Compacted(shorter) => *messages = shorter,
        }
        self.bytes = match self.conversation.messages.last() {
            Some(added) if only_adds => self.bytes + ",".len() + message_bytes(added),
            _ => bytes_of(&self.conversation),
        };
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// A conversation with the same system prompt and tools, and no messages.
    pub fn prompt(&self) -> Conversation {
        Conversation::new(self.conversation.system.clone(), self.conversation.tools.clone())
    }

    pub fn user_messages(&self) -> &[String] {
        &self.user_messages
    }

    /// How many tool calls have a result, including those that a compaction has removed.
    pub fn calls_answered(&self) -> u32 {
        self.calls_answered
    }

    pub fn log(&self) -> Option<&ConversationLog> {
        self.log.as_ref()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Records [`CUT_SHORT`] as the result of each call that a killed process left unanswered. The
    /// calls are not run again.
    pub fn close_open_calls(&mut self) -> Result<(), Error> {
        for call in self.unanswered_calls().to_vec() {
            self.add(HistoryRecord::Result {
                call_id: call.id,
                ok: false,
                output: CUT_SHORT.into(),
            })?;
        }
        Ok(())
    }

    /// The calls of the last reply that have no result.
    fn unanswered_calls(&self) -> &[ToolCall] {
        let mut latest_first = self.conversation.messages.iter().rev().enumerate();
        match latest_first.find(|(_, it)| !matches!(it, Message::ToolResult { .. })) {
            Some((results, Message::Assistant(reply))) => reply.calls.get(results..).unwrap_or(&[]),
            _ => &[],
        }
    }

    /// The model's final answer, if the last message is a complete reply with no tool calls.
    pub fn answer(&self) -> Option<&str> {
        match self.conversation.messages.last()? {
            Message::Assistant(reply) if reply.calls.is_empty() && !reply.truncated => {
                Some(&reply.text)
            }
            _ => None,
        }
    }

    /// Returns true on the first call if the conversation was replayed from a log, and false
    /// afterwards.
    pub fn take_is_resumed(&mut self) -> bool {
        std::mem::take(&mut self.is_resumed)
    }
}

fn bytes_of(Conversation { system, tools, messages, .. }: &Conversation) -> usize {
    bytes(system) + bytes(tools) + messages_bytes(messages)
}

/// The size of `messages` as a JSON list, with each image at [`IMAGE_BYTES`].
pub(crate) fn messages_bytes(messages: &[Message]) -> usize {
    messages.iter().map(message_bytes).sum::<usize>()
        + "[]".len()
        + messages.len().saturating_sub(1)
}

pub(crate) fn message_bytes(message: &Message) -> usize {
    if let Message::Image(_) = message { IMAGE_BYTES } else { bytes(message) }
}

/// The length of `value` as JSON, which serves as a measure of size that needs no tokenizer.
pub(crate) fn bytes(value: &(impl Serialize + ?Sized)) -> usize {
    serde_json::to_vec(value).expect("messages always serialize").len()
}
