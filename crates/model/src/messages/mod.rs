//! Anthropic's Messages wire format.
//!
//! A reply's reasoning stores all its content blocks in order, since thinking may come between text
//! and calls. A `tool_use` block is stored only as a placeholder, and is filled from the reply's
//! calls when it is sent back.

mod call_ids;
mod request;
mod response;
mod thinking;

pub(crate) use request::body;
pub(crate) use response::MessagesReplyBuilder;
pub(crate) use thinking::thinking_budget;

pub(crate) const VERSION: &str = "2023-06-01";
