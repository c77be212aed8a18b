//! A conversation as a series of records. Replaying its log gives the same conversation again.

mod id;
mod log;

use proofmark_model::{Conversation, Message, Tool, ToolCall, Turn};
use proofmark_secrets::{redact_in_place, redact_json};
use serde::{Deserialize, Serialize};

use crate::Error;
pub use id::ConversationId;
pub use log::{Listed, Log, Owner};

pub(crate) const CUT_SHORT: &str = "Cut short. The call may have taken effect.";

/// One change to a conversation, and one line of its log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Prompt {
        system: String,
        tools: Vec<Tool>,
    },
    /// The user's own words, which outlast every compaction.
    User(String),
    /// Ours, said in the user's place.
    Note(String),
    Reply(Turn),
    Result {
        call_id: String,
        ok: bool,
        output: String,
    },
    /// Takes the place of all messages so far.
    Compacted(Vec<Message>),
}

impl Record {
    /// Every request, log and trajectory is made of records, so this keeps secrets out of all.
    fn redacted(mut self) -> Self {
        let turn = |turn: &mut Turn| {
            turn.calls
                .iter_mut()
                .for_each(|call| call.arguments = redact_json(&call.arguments).into());
            redact_in_place(&mut turn.text);
        };
        match &mut self {
            Record::Prompt { system: text, .. }
            | Record::User(text)
            | Record::Note(text)
            | Record::Result { output: text, .. } => redact_in_place(text),
            Record::Reply(reply) => turn(reply),
            Record::Compacted(messages) => messages.iter_mut().for_each(|message| match message {
                Message::User { text } | Message::ToolResult { output: text, .. } => {
                    redact_in_place(text)
                }
                Message::Assistant(reply) => turn(reply),
                _ => {}
            }),
        }
        self
    }
}

#[derive(Debug)]
pub(crate) struct History {
    conversation: Conversation,
    /// Kept up as it grows, since every step asks for it.
    bytes: usize,
    user_words: Vec<String>,
    calls_answered: u32,
    log: Option<Log>,
    /// Until [`History::take_resumption`].
    is_resumed: bool,
}

impl History {
    /// Goes on from whatever `log` holds.
    pub fn new(mut log: Option<Log>) -> Self {
        let records = log.as_mut().map(Log::take_records).unwrap_or_default();
        let conversation = Conversation::new(String::new(), Vec::new());
        let mut history = History {
            bytes: bytes_of(&conversation),
            conversation,
            user_words: Vec::new(),
            calls_answered: 0,
            log,
            is_resumed: !records.is_empty(),
        };
        // An earlier release, or a process that knew fewer secrets, may have written the log.
        records.into_iter().for_each(|record| history.apply(record.redacted()));
        history
    }

    pub fn add(&mut self, record: Record) -> Result<(), Error> {
        let record = record.redacted();
        self.log.iter_mut().try_for_each(|log| log.append(&record))?;
        self.apply(record);
        Ok(())
    }

    fn apply(&mut self, record: Record) {
        let messages = &mut self.conversation.messages;
        let only_adds =
            !messages.is_empty() && !matches!(record, Record::Prompt { .. } | Record::Compacted(_));
        match record {
            Record::Prompt { system, tools } => {
                (self.conversation.system, self.conversation.tools) = (system, tools);
            }
            Record::User(text) => {
                self.user_words.push(text.clone());
                messages.push(Message::User { text });
            }
            Record::Note(text) => messages.push(Message::User { text }),
            Record::Reply(turn) => messages.push(Message::Assistant(turn)),
            Record::Result { call_id, ok, output } => {
                self.calls_answered += 1;
                messages.push(Message::ToolResult { call_id, ok, output });
            }
            Record::Compacted(shorter) => *messages = shorter,
        }
        self.bytes = match self.conversation.messages.last() {
            Some(added) if only_adds => self.bytes + ",".len() + bytes(added),
            _ => bytes_of(&self.conversation),
        };
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The same prompt, with no messages.
    pub fn prompt(&self) -> Conversation {
        Conversation::new(self.conversation.system.clone(), self.conversation.tools.clone())
    }

    pub fn user_words(&self) -> &[String] {
        &self.user_words
    }

    /// Counted from the very start, across compactions.
    pub fn calls_answered(&self) -> u32 {
        self.calls_answered
    }

    pub fn log(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Answers the calls that a killed process left open. None is run again.
    pub fn close_open_calls(&mut self) -> Result<(), Error> {
        for call in self.unanswered_calls().to_vec() {
            self.add(Record::Result { call_id: call.id, ok: false, output: CUT_SHORT.into() })?;
        }
        Ok(())
    }

    /// The calls of the last reply that have no result.
    fn unanswered_calls(&self) -> &[ToolCall] {
        let mut latest_first = self.conversation.messages.iter().rev().enumerate();
        match latest_first.find(|(_, it)| !matches!(it, Message::ToolResult { .. })) {
            Some((results, Message::Assistant(turn))) => turn.calls.get(results..).unwrap_or(&[]),
            _ => &[],
        }
    }

    /// The reply with which the model ended its turn, if nothing has been said since.
    pub fn answer(&self) -> Option<&str> {
        match self.conversation.messages.last()? {
            Message::Assistant(turn) if turn.calls.is_empty() && !turn.truncated => {
                Some(&turn.text)
            }
            _ => None,
        }
    }

    /// True once, if the conversation came from a log.
    pub fn take_resumption(&mut self) -> bool {
        std::mem::take(&mut self.is_resumed)
    }
}

fn bytes_of(Conversation { system, tools, messages, .. }: &Conversation) -> usize {
    bytes(system) + bytes(tools) + bytes(messages)
}

/// A measure of size that needs no tokenizer.
pub(crate) fn bytes(value: &(impl Serialize + ?Sized)) -> usize {
    serde_json::to_vec(value).expect("messages always serialize").len()
}
