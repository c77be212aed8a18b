//! Opens stored conversations, and tells the user how to resume one.

use proofmark_agent::{ConversationId, ConversationLog, ConversationOwner};

use crate::{CommandError, Context, Result, paths};

pub fn owner(context: &Context) -> ConversationOwner {
    ConversationOwner::Folder(context.cwd.display().to_string())
}

/// Opens a conversation's log. Fails unless the user started that conversation in this folder.
pub fn open(context: &Context, id: &ConversationId) -> Result<ConversationLog> {
    let log = ConversationLog::open(&paths::conversations(&context.folders), id)?;
    match log.owner() {
        cwd if *cwd == owner(context) => Ok(log),
        ConversationOwner::Folder(there) => Err(CommandError::usage(
            format!("conversation {id} belongs to another folder"),
            format!("Resume it in {there}."),
        )),
        _ => Err(CommandError::usage(
            format!("conversation {id} is a subagent's, or part of a `solve` run"),
            "Only one that you started can be resumed.",
        )),
    }
}

pub fn how_to_resume(id: &ConversationId) -> String {
    format!("To go on, run this with the same flags: proofmark run --resume {id}")
}
