//! The `task` tool, which gives a job to a subagent that starts with an empty conversation.

use crate::excerpt::excerpt;
use crate::history::{ConversationLog, History, HistoryRecord};
use crate::tools::{TaskArguments, ToolError};
use crate::turn::{TurnContext, TurnOutcome};
use crate::{Error, Event, prompt};

/// Creates an agent with the given history, sends it the given message and waits for the outcome.
/// The parent agent supplies this function, so the subagent shares its model, budget and settings.
pub(crate) type StartSubagent<'a> =
    &'a dyn Fn(History, &str, TurnContext) -> Result<TurnOutcome, Error>;

/// Runs a subagent with the parent's system prompt, tools and sandbox, and returns its answer.
/// `start` is `None` when the caller is itself a subagent, since subagents do not nest.
pub(crate) fn run(
    call_id: &str,
    task: &TaskArguments,
    parent: &History,
    start: Option<StartSubagent>,
    turn: TurnContext,
) -> Result<String, ToolError> {
    let Some(start) = start else {
        let correction = "Not run: a subagent cannot start another. Do this part yourself.";
        return Err(ToolError::Recoverable(correction.into()));
    };
    if task.prompt.trim().is_empty() {
        return Err(ToolError::Recoverable("Not run: the prompt is empty. Say what to do.".into()));
    }
    let mut history = History::new(parent.log().map(ConversationLog::for_subagent).transpose()?);
    let shared = parent.prompt();
    history.add(HistoryRecord::Prompt { system: shared.system, tools: shared.tools })?;

    let events = &|event| match event {
        Event::TextDelta { .. } | Event::ReasoningDelta { .. } => {}
        event => (turn.events)(Event::Subagent { id: call_id.into(), event: event.into() }),
    };
    let message = prompt::SUBAGENT.to_owned() + &task.prompt;
    let outcome = match start(history, &message, TurnContext { events, ..turn }) {
        Err(Error::EmptyReplies) => return Ok("[the subagent finished with no answer]".into()),
        outcome => outcome?,
    };
    match outcome {
        TurnOutcome::Finished { answer } => Ok(excerpt(answer)),
        TurnOutcome::Limit(limit) => Err(ToolError::Recoverable(format!(
            "The {limit} stopped the subagent. Part of its work may be done."
        ))),
    }
}
