//! The interactive agent, with which a user talks turn by turn.
//!
//! A `session` holds the conversation and the slash commands, and talks to the user through a front
//! end. There are two front ends: the terminal (`tui`, whose main loop is [`chat`]), and an editor
//! over the Agent Client Protocol ([`acp`]).
//!
//! To add a slash command, see `session/commands.rs`.

pub mod acp;
pub mod chat;
mod session;
mod tui;
