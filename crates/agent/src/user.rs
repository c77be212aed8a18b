//! How an agent talks to the user in an interactive session: approvals, questions and messages
//! typed during a turn.

use std::fmt::Debug;

use serde::Deserialize;

use crate::permissions::Rule;

/// The user of an interactive session, as the terminal or an editor presents them to the agent.
///
/// Each method may block. Once the turn is cancelled, it must return, and any value will do.
pub trait InteractiveUser: Sync + Debug {
    /// Asks the user whether a tool call may run.
    fn approve(&self, approval: &ApprovalRequest) -> ApprovalResponse;

    /// Asks the model's question. Returns one of the choices or the user's own text, or `None` if
    /// the user declines to answer.
    fn answer(&self, question: &UserQuestion) -> Option<String>;

    /// The messages that the user has typed since the last call of this method. The model reads
    /// them before its next step.
    fn take_queued_messages(&self) -> Vec<UserMessage>;
}

/// One line of the user's input.
#[derive(Clone, Debug)]
pub struct UserMessage {
    pub text: String,
    /// The part that the user saw in their editor, without long pastes and attached files. Only this
    /// can be a command, or name an image to send.
    pub typed: String,
}

impl UserMessage {
    /// A message that was typed in full.
    pub fn typed(text: &str) -> Self {
        Self { text: text.into(), typed: text.into() }
    }
}

/// A tool call that runs only if the user approves it.
#[derive(Clone, Debug)]
pub struct ApprovalRequest {
    /// The id of the call's `tool_call` event.
    pub id: String,
    pub tool: String,
    /// The whole command, path or arguments.
    pub subject: String,
    /// Why the call needs approval.
    pub reason: String,
    /// The allow rules that [`ApprovalResponse::Always`] would add. Empty if no rule could allow
    /// the call.
    pub rules: Vec<Rule>,
}

/// The user's response to an [`ApprovalRequest`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApprovalResponse {
    Once,
    Always,
    No { reason: Option<String> },
}

/// A question that the model asks with the `ask_user` tool.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserQuestion {
    pub question: String,
    #[serde(default)]
    pub choices: Vec<String>,
}
