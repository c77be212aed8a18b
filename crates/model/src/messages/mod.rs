//! Anthropic's Messages wire format.
//!
//! A turn keeps its blocks in their order, since thinking may come between text and calls. A
//! call's block is kept only as a place, to be filled from the turn's calls.

mod call_ids;
mod request;
mod response;

pub(crate) use request::body;
pub(crate) use response::Reply;

pub(crate) const VERSION: &str = "2023-06-01";
