//! Tests of the client against loopback servers: what it sends, and how it reads their responses.

mod ask;
mod cost;
mod failures;
mod formats;
mod limits;
mod providers;
mod raw_server;
mod scripted;
mod sdk;
mod settings;
mod streams;
