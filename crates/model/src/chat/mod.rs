//! OpenAI's chat-completions wire format, which most servers speak.

mod calls;
mod content;
mod reasoning;
mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::ChatReplyBuilder;

/// In this format, a reply's reasoning is stored as one JSON object. This field of that object
/// lists the thought signature of each tool call.
const SIGNATURES: &str = "call_signatures";
/// This field of that object holds the `thinking` part of a reply whose content came as parts.
const THINKING: &str = "thinking_part";
