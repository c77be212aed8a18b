//! Formats events, verdicts and numbers as text that any front end can show.

pub mod defects;
pub mod events;
pub mod summary;
pub mod text;
pub mod undo;
