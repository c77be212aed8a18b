//! The chat-completions wire format.

mod calls;
mod reasoning;
mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::Completion;

/// A turn's reasoning is one object of fields. This one lists the thought signature of each call.
const SIGNATURES: &str = "call_signatures";
