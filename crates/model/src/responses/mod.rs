//! OpenAI's Responses wire format, used with `store: false` so that the provider keeps no state.
//!
//! A reply's reasoning stores the output items as they arrived, to keep their encrypted reasoning
//! and each message's phase. A function call's item is stored without the fields that the reply's
//! calls already hold.

mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::ResponsesReplyBuilder;
