//! One agent: its loop, prompt and tools.
//!
//! An [`Agent`] holds a conversation with a model and carries out its tool calls in a sandbox,
//! within a [`Budget`]. It reports through [`Event`]s and ends each turn with an [`Outcome`].
//! Given a [`Log`], its conversation outlasts the process.

mod agent;
mod budget;
mod calls;
mod compaction;
mod error;
mod event;
mod excerpt;
mod history;
pub mod permissions;
mod prompt;
mod subagent;
mod tools;

pub use agent::{Agent, Outcome, Settings};
pub use budget::{Budget, Limit, Limits};
pub use compaction::Compaction;
pub use error::Error;
pub use event::Event;
pub use history::{ConversationId, Log, Owner};
