//! Talks to a model: wire formats, retries, usage and cost.
//!
//! A [`ModelChoice`] resolves to a [`Client`], which turns a [`Conversation`] into the model's
//! next [`Turn`]. Every call blocks; the client owns the small runtime that its HTTP needs.

mod account;
mod chat;
mod choice;
mod client;
mod conversation;
mod decoder;
mod error;
mod events;
mod failure;
mod format;
mod http;
mod messages;
mod prefix;
mod presets;
mod provider;
mod quote;
mod responses;
mod retry;
pub mod scripted;
mod upstream;
mod usage;

pub use account::Account;
pub use choice::ModelChoice;
pub use client::{Client, Progress};
pub use conversation::{Conversation, Message, Tool, ToolCall, Turn};
pub use error::Error;
pub use format::WireFormat;
pub use http::{http_client, http_client_for};
pub use presets::{Preset, key_variables, presets};
pub use provider::ProviderConfig;
pub use upstream::{Affordable, Recipe, Relayed, StandIn, Upstream};
pub use usage::{Price, Usage};
