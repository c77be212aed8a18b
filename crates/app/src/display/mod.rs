//! Puts events, verdicts and figures into words, for any front end to show.

pub mod events;
pub mod summary;
pub mod text;
pub mod undo;
