//! A client for language models: three wire formats, streaming, retries, usage and cost.
//!
//! [`ModelSettings`] resolve to a [`Client`], which sends a [`Conversation`] and returns the
//! model's next [`ModelReply`]. Its calls block, and it owns the small async runtime that HTTP
//! needs. [`Upstream`] forwards other programs' requests, and [`scripted`] is a fake provider for
//! tests.
//!
//! Start reading at `client.rs`. To add a provider, see `presets.rs`. To add a wire format, see
//! `format.rs`.

mod attempt_error;
mod catalogue;
mod chat;
mod client;
mod cloud;
mod conversation;
mod cost_tracker;
mod credentials;
mod decoder;
mod endpoint;
mod error;
mod estimate;
mod format;
mod headers;
mod http;
mod image;
mod messages;
mod ollama;
mod prefix;
mod presets;
mod provider;
mod responses;
mod retry;
pub mod scripted;
mod sse;
mod upstream;
mod usage;

pub use client::{Client, ReplyProgress};
pub use conversation::{Conversation, Message, ModelReply, ToolCall, ToolDefinition};
pub use cost_tracker::CostTracker;
pub use endpoint::ModelSettings;
pub use error::Error;
pub use format::WireFormat;
pub use http::{http_client, http_client_for};
pub use image::{Image, ImageProblem};
pub use presets::{ProviderPreset, key_variables, presets};
pub use provider::ProviderConfig;
pub use upstream::{CappedRequest, RelayClientSettings, RelayedResponse, Upstream, UpstreamConfig};
pub use usage::{Price, Usage};
