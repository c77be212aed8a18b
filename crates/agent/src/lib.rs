//! The built-in coding agent: its loop, prompt, tools, permissions, hooks and conversation log.
//!
//! An [`Agent`] asks a model for a reply, runs the reply's tool calls in a sandbox, and repeats
//! within a [`Budget`]. One reply with its tool calls is a *step*. Everything from a user's message
//! until the agent stops is a *turn*, which ends with a [`TurnOutcome`]. The agent never prints:
//! it reports through [`Event`]s.
//!
//! Start reading at `agent.rs`, which has the loop. To add a tool, see `tools/mod.rs`.

mod agent;
mod authorization;
mod budget;
mod compaction;
mod conversation;
mod conversation_id;
mod error;
mod event;
mod excerpt;
mod history;
pub mod hooks;
mod images;
pub mod mcp;
pub mod permissions;
mod prompt;
mod repetition;
mod request;
mod settings;
pub mod skills;
mod subagent;
mod tool_runner;
mod tools;
mod transcript;
mod turn;
mod user;
mod user_input;

pub use agent::Agent;
pub use budget::{Budget, Limit, Limits};
pub use conversation::{ContextUse, SuspendedConversation, VisibleMessage};
pub use conversation_id::ConversationId;
pub use error::Error;
pub use event::{Compaction, Event};
pub use history::{ConversationListing, ConversationLog, ConversationOwner};
pub use images::may_name_an_image;
pub use settings::AgentSettings;
pub use tools::visible_lines;
pub use transcript::{TranscriptEntry, transcript};
pub use turn::TurnOutcome;
pub use user::{ApprovalRequest, ApprovalResponse, InteractiveUser, UserMessage, UserQuestion};
pub use user_input::USER_COMMAND_TOOL;
