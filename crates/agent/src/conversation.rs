//! Holds a conversation between turns, while no agent, model or budget is attached to it.

use proofmark_model::{Conversation, Message};

use crate::history::{ConversationLog, History, HistoryRecord, bytes, message_bytes};
use crate::{Error, prompt, tools};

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

/// How many bytes of a conversation each kind of content takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextUse {
    /// The system prompt, without `instructions`.
    pub prompt: usize,
    /// The user's and the project's instruction files, and the list of skills.
    pub instructions: usize,
    pub tools: usize,
    pub messages: usize,
    pub replies: usize,
    pub tool_output: usize,
    pub images: usize,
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

    pub fn context_use(&self) -> ContextUse {
        let Conversation { system, tools, messages } = self.history.conversation();
        let instructions = prompt::instruction_bytes(system);
        let (prompt, tools) = (system.len() - instructions, bytes(tools));
        let mut used = ContextUse { prompt, instructions, tools, ..ContextUse::default() };
        for message in messages {
            *match message {
                Message::User { .. } => &mut used.messages,
                Message::Image(_) => &mut used.images,
                Message::Assistant(_) => &mut used.replies,
                Message::ToolResult { .. } => &mut used.tool_output,
            } += message_bytes(message);
        }
        used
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
