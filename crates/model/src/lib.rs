//! Talks to a model: wire formats, retries, usage and cost.
//!
//! A [`ModelChoice`] resolves to a [`Client`], which turns a [`Conversation`] into the model's
//! next [`Turn`]. Every call blocks; the client owns the small runtime that its HTTP needs.

mod chat;
mod choice;
mod client;
mod conversation;
mod error;
mod failure;
mod http;
mod provider;
mod retry;
pub mod scripted;
mod usage;

pub use choice::ModelChoice;
pub use client::{Client, Progress};
pub use conversation::{Conversation, Message, Tool, ToolCall, Turn};
pub use error::Error;
pub use provider::key_variables;
pub use usage::{Price, Usage};
