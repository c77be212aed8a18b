//! What an agent reports as it works.

use std::cell::RefCell;

use proofmark_model::{Progress, Usage};
use proofmark_secrets::{Stream, redact};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Compaction;
use crate::permissions::Cause;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The model is asked for a reply. Steps count from 1, across all that share a budget.
    Request { step: u32 },
    /// More of the reply's text. A `retry` voids the deltas since the last `request`.
    TextDelta { text: String },
    /// The whole text of a reply that has any.
    Message { text: String },
    ToolCall {
        id: String,
        name: String,
        /// One line for a person: the command, path or pattern.
        summary: String,
        /// An object, or the model's own text if that is not JSON.
        arguments: Value,
    },
    /// The permissions, a hook or the person refused a call. Its `tool_result` follows, with the reason.
    Refused { id: String, cause: Cause },
    /// What a call is about to make of a file, if it is approved. Only where a person attends.
    Edit {
        id: String,
        /// Absolute.
        path: String,
        /// Null for a new file.
        old: Option<String>,
        new: String,
    },
    /// The person has allowed what these rules match, from now on.
    Granted { rules: Vec<String> },
    /// A command wrote to a file that another program would run, such as a git hook, and that was
    /// taken back. `copy` has what it wrote.
    Reverted { path: String, copy: Option<String> },
    /// A hook failed or ran out of time, which blocks nothing.
    HookFailed { command: String, problem: String },
    /// A stop hook sends the model back to work, unless it has done so too often in this turn.
    StopBlocked { reason: String, overruled: bool },
    /// The work waits for an MCP server to list its tools.
    ServerAwaited { server: String },
    /// An MCP server did not start, and the work goes on without its tools.
    ServerFailed { server: String, problem: String },
    /// What the model is told. `ok` is false for a command that failed, too.
    ToolResult { id: String, name: String, ok: bool, output: String },
    /// Attempt number `attempt` at a request failed, and the next follows after the delay.
    Retry { attempt: u32, reason: String, delay_ms: u64 },
    /// The conversation was made smaller, to fit the model's context window.
    Compacted { method: Compaction, bytes_before: usize, bytes_after: usize },
    /// An event of the subagent that the `task` call with this `id` started.
    Subagent { id: String, event: Box<Event> },
    /// The budget's running totals, and what the latest reply added to them.
    Usage { steps: u32, usage: Usage, latest: Usage },
}

impl Event {
    /// A subagent's event without its wrapping, or else this one.
    pub fn innermost(&self) -> &Self {
        if let Event::Subagent { event, .. } = self { event.innermost() } else { self }
    }
}

/// Turns one reply's progress into events, with no secret in them wherever its text is divided.
#[derive(Default)]
pub(crate) struct Deltas(RefCell<Stream>);

impl Deltas {
    pub fn of(&self, progress: Progress) -> Option<Event> {
        match progress {
            Progress::Text(text) => delta(&self.0.borrow_mut().push(text.as_bytes())),
            Progress::Retry { attempt, reason, delay } => {
                self.0.take();
                let (reason, delay_ms) = (redact(reason).into(), delay.as_millis() as u64);
                Some(Event::Retry { attempt, reason, delay_ms })
            }
            _ => None,
        }
    }

    pub fn rest(&self) -> Option<Event> {
        delta(&self.0.borrow_mut().finish())
    }
}

fn delta(text: &[u8]) -> Option<Event> {
    (!text.is_empty()).then(|| Event::TextDelta { text: String::from_utf8_lossy(text).into() })
}
