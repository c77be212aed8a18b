//! Reads a conversation's log for display or export, without resuming the conversation.

use std::path::Path;

use proofmark_model::{ModelReply, ToolDefinition};

use crate::history::HistoryRecord;
use crate::{ConversationId, ConversationLog, Error};

/// One entry of a conversation's log.
#[derive(Clone, Debug)]
pub enum TranscriptEntry {
    Prompt {
        system: String,
        tools: Vec<ToolDefinition>,
    },
    User(String),
    /// A message from Proofmark, which was sent to the model with the user's role.
    Note(String),
    Reply(ModelReply),
    Result {
        call_id: String,
        ok: bool,
        output: String,
    },
    /// The conversation was compacted here. Later requests held a shortened form of the earlier
    /// entries.
    Compacted,
}

/// Reads every entry of a log without locking or changing the file, so the conversation may still
/// be running.
pub fn transcript(folder: &Path, id: &ConversationId) -> Result<Vec<TranscriptEntry>, Error> {
    let entry = |record| match record {
        HistoryRecord::Prompt { system, tools } => TranscriptEntry::Prompt { system, tools },
        HistoryRecord::User(text) => TranscriptEntry::User(text),
        HistoryRecord::Note(text) => TranscriptEntry::Note(text),
        HistoryRecord::Image(image) => TranscriptEntry::Note(image.placeholder()),
        HistoryRecord::Reply(reply) => TranscriptEntry::Reply(reply),
        HistoryRecord::Result { call_id, ok, output } => {
            TranscriptEntry::Result { call_id, ok, output }
        }
        HistoryRecord::Compacted(_) => TranscriptEntry::Compacted,
    };
    Ok(ConversationLog::peek(folder, id)?.into_iter().map(entry).collect())
}
