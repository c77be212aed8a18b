//! The events that an agent emits as it works, for the terminal, editors, `--json` and receipts.

use std::cell::{Cell, RefCell};

use proofmark_model::{ReplyProgress, Usage};
use proofmark_secrets::{StreamRedactor, redact};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::permissions::RefusalCause;

/// Something that happened while an agent worked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// A request to the model starts. Steps count from 1, across all agents that share a budget.
    Request { step: u32 },
    /// The next piece of the reply's text. After a `retry`, discard the pieces since the last
    /// `request`.
    TextDelta { text: String },
    /// The next piece of the model's reasoning, if `show_reasoning` is on.
    ReasoningDelta { text: String },
    /// The complete text of a reply. It is not emitted for a reply that has no text.
    Message { text: String },
    ToolCall {
        id: String,
        name: String,
        /// The call's command, path or pattern, shortened to one line for display.
        summary: String,
        /// The arguments as a JSON object, or as a string if the model did not write valid JSON.
        arguments: Value,
    },
    /// The last lines so far of a running command's output, and how many lines there are in all.
    /// It is emitted only in interactive sessions.
    ToolOutput { id: String, tail: String, lines: usize },
    /// An image was added to the conversation.
    ImageAttached { name: String },
    /// Something that the user should know, such as why an image was left out.
    Notice { message: String },
    /// The permissions, a hook or the user refused a call. The call's `tool_result` follows, and
    /// gives the reason.
    Refused { id: String, cause: RefusalCause },
    /// A preview of the change that a call will make to a file if it runs. It is emitted only in
    /// interactive sessions.
    Edit {
        id: String,
        /// The absolute path of the file.
        path: String,
        /// The content before the change, or null for a new file.
        old: Option<String>,
        new: String,
    },
    /// The user chose to always allow the calls that these rules match.
    Granted { rules: Vec<String> },
    /// A command wrote to a file that another program would run, such as a git hook, and the write
    /// was undone. `copy` is the path of a saved copy of what the command wrote.
    Reverted { path: String, copy: Option<String> },
    /// A hook failed or timed out. The agent goes on as if the hook had not objected.
    HookFailed { command: String, problem: String },
    /// A stop hook objected to the model's answer, so the model goes back to work. If `overruled`
    /// is true, hooks have objected too often in this turn, and the turn ends anyway.
    StopBlocked { reason: String, overruled: bool },
    /// The agent is waiting for an MCP server to list its tools.
    ServerAwaited { server: String },
    /// An MCP server did not start, and the agent goes on without that server's tools.
    ServerFailed { server: String, problem: String },
    /// The result of a call, as the model reads it. `ok` is false if the call was refused or
    /// failed, which includes a command that exited with an error.
    ToolResult { id: String, name: String, ok: bool, output: String },
    /// Attempt number `attempt` at a request failed. The next attempt starts after `delay_ms`.
    Retry { attempt: u32, reason: String, delay_ms: u64 },
    /// The conversation was made smaller, to fit the model's context window.
    Compacted { method: Compaction, bytes_before: usize, bytes_after: usize },
    /// An event of the subagent that the `task` call with this `id` started.
    Subagent { id: String, event: Box<Event> },
    /// The budget's running totals, and what the latest reply added to them.
    Usage { steps: u32, usage: Usage, latest: Usage },
}

/// How a conversation was made smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compaction {
    /// Old tool output was removed.
    Pruned,
    /// The model's summary took the place of its earlier work.
    Summarized,
}

impl Event {
    /// Whether this is one of the many small events that only a live display needs.
    pub fn is_delta(&self) -> bool {
        matches!(
            self,
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } | Event::ToolOutput { .. }
        )
    }

    /// The event inside any `Subagent` wrappers. Every other event returns itself.
    pub fn innermost(&self) -> &Self {
        if let Event::Subagent { event, .. } = self { event.innermost() } else { self }
    }
}

/// Converts a streaming reply into events. It redacts secrets, even one that is split across two
/// pieces of text, by holding back text that could be the start of a secret.
#[derive(Default)]
pub(crate) struct DeltaRedactor {
    held_back: RefCell<StreamRedactor>,
    is_reasoning: Cell<bool>,
}

impl DeltaRedactor {
    pub fn report(&self, progress: ReplyProgress, events: &dyn Fn(Event)) {
        match progress {
            ReplyProgress::Text(text) | ReplyProgress::Reasoning(text) => {
                let is_reasoning = matches!(progress, ReplyProgress::Reasoning(_));
                if is_reasoning != self.is_reasoning.get() {
                    self.flush(events);
                    self.is_reasoning.set(is_reasoning);
                }
                let safe = self.held_back.borrow_mut().push(text.as_bytes());
                self.emit(&safe, events);
            }
            ReplyProgress::Retry { attempt, reason, delay } => {
                self.held_back.take();
                let (reason, delay_ms) = (redact(reason).into(), delay.as_millis() as u64);
                events(Event::Retry { attempt, reason, delay_ms });
            }
        }
    }

    /// Emits any text that is still held back.
    pub fn flush(&self, events: &dyn Fn(Event)) {
        self.emit(&self.held_back.take().finish(), events);
    }

    fn emit(&self, text: &[u8], events: &dyn Fn(Event)) {
        match String::from_utf8_lossy(text).into_owned() {
            text if text.is_empty() => {}
            text if self.is_reasoning.get() => events(Event::ReasoningDelta { text }),
            text => events(Event::TextDelta { text }),
        }
    }
}
