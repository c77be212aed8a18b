//! OpenAI's chat-completions wire format, which most servers speak.

mod calls;
mod reasoning;
mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::ChatReplyBuilder;

/// In this format, a reply's reasoning is stored as one JSON object. This field of that object
/// lists the thought signature of each tool call.
const SIGNATURES: &str = "call_signatures";
