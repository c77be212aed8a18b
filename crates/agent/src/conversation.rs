//! Holds a conversation between turns, while no agent, model or budget is attached to it.

use proofmark_model::Message;

use crate::history::{ConversationLog, History, HistoryRecord};
use crate::{Error, tools};

/// A conversation that an agent can continue with
/// [`Agent::with_conversation`](crate::Agent::with_conversation). Dropping it ends its background
/// commands.
#[derive(Debug)]
pub struct SuspendedConversation {
    pub(crate) history: History,
    pub(crate) background: tools::BackgroundCommands,
}

/// Text that the user typed or that the model wrote. Tool calls and Proofmark's notes are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VisibleMessage<'a> {
    User(&'a str),
    Model(&'a str),
}

impl SuspendedConversation {
    /// Replays the conversation stored in `log`, and appends new messages to it.
    pub fn new(log: ConversationLog) -> Self {
        Self { history: History::new(Some(log)), background: tools::BackgroundCommands::default() }
    }

    /// Adds a note from Proofmark, which the model reads with its next request.
    pub fn note(&mut self, text: &str) -> Result<(), Error> {
        self.history.close_open_calls()?;
        self.history.add(HistoryRecord::Note(text.trim().into()))
    }

    /// The size in bytes of the system prompt, tools and messages that are sent with each request.
    pub fn bytes(&self) -> usize {
        self.history.bytes()
    }

    /// The user's and the model's messages, in order, except those that a compaction has replaced.
    pub fn visible_messages(&self) -> impl Iterator<Item = VisibleMessage<'_>> {
        self.history.conversation().messages.iter().filter_map(|message| match message {
            Message::User { text } if self.history.user_messages().contains(text) => {
                Some(VisibleMessage::User(text))
            }
            Message::Assistant(reply) if !reply.text.trim().is_empty() => {
                Some(VisibleMessage::Model(&reply.text))
            }
            _ => None,
        })
    }
}
