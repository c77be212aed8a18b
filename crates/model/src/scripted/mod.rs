//! A chat-completions server on loopback that answers from a script instead of a model.
//!
//! Reach it as provider `local`, with [`Server::base_url`].

mod reply;
mod server;

pub use reply::Reply;
pub use server::Server;
