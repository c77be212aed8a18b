//! A server on loopback that answers from a script instead of a model.
//!
//! Reach it as any provider, with [`Server::base_url`]. It answers in the wire format that the
//! request's path names.

mod chat;
mod messages;
mod reply;
mod responses;
mod server;

pub use reply::Reply;
pub use server::Server;
