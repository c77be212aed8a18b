//! A fake provider for tests: a loopback server that answers from a script instead of a model.
//!
//! Use [`Server::base_url`] as any provider's base URL. The server answers in the wire format that
//! the request's path names.

mod chat;
mod messages;
mod reply;
mod responses;
mod server;

pub use reply::Reply;
pub use server::Server;
