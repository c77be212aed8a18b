//! The client against loopback servers: what it sends, and what it makes of their answers.

mod choice;
mod cost;
mod exchange;
mod failures;
mod formats;
mod limits;
mod providers;
mod raw_server;
mod scripted;
mod sdk;
mod streams;
