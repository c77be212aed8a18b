//! `--continue` and `--resume`, which choose an earlier conversation.

use proofmark_agent::{ConversationId, ConversationLog};

use crate::conversations::{open, owner};
use crate::{CommandError, Context, Result, paths};

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Conversation")]
pub struct ResumeFlags {
    /// Go on with the latest conversation in this folder, with or without a new prompt
    #[arg(long = "continue", conflicts_with_all = ["resume", "persona"])]
    latest: bool,
    /// Go on with this conversation
    #[arg(long, value_name = "ID", conflicts_with = "persona")]
    resume: Option<ConversationId>,
}

impl ResumeFlags {
    pub fn is_set(&self) -> bool {
        self.latest || self.resume.is_some()
    }

    /// The id of the conversation to resume, or `None` if neither flag is given.
    pub fn id(&self, context: &Context) -> Result<Option<ConversationId>> {
        if !self.latest {
            return Ok(self.resume.clone());
        }
        let latest =
            ConversationLog::latest(&paths::conversations(&context.folders), &owner(context))?;
        latest.map(Some).ok_or_else(|| {
            let hint = "Start one with `proofmark` or `proofmark run PROMPT`, or go to its folder.";
            CommandError::usage("there is no conversation to continue in this folder", hint)
        })
    }

    /// Opens the log of the conversation to resume, or creates a new log.
    pub fn open(&self, context: &Context) -> Result<ConversationLog> {
        match self.id(context)? {
            Some(id) => open(context, &id),
            None => Ok(ConversationLog::create(
                &paths::conversations(&context.folders),
                owner(context),
            )?),
        }
    }
}
