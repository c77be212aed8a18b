//! The client against loopback servers: what it sends, and what it makes of their answers.

mod choice;
mod exchange;
mod failures;
mod providers;
mod raw_server;
mod scripted;
mod streams;
