//! OpenAI's Responses wire format, with nothing stored at the provider.
//!
//! A turn keeps its items as they came, for their encrypted reasoning and each message's phase. A
//! call's item is kept without what the turn's calls already hold.

mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::Output;
