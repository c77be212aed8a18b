//! One agent: its loop, prompt and tools.
//!
//! An [`Agent`] holds a conversation with a model and carries out its tool calls in a sandbox,
//! within a [`Budget`]. It reports through [`Event`]s and ends each turn with an [`Outcome`].

mod agent;
mod budget;
mod error;
mod event;
mod excerpt;
pub mod permissions;
mod prompt;
mod tools;

pub use agent::{Agent, Outcome, Settings};
pub use budget::{Budget, Limit, Limits};
pub use error::Error;
pub use event::Event;
