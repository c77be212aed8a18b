//! The agent between a scripted model and a real folder.

mod compaction;
mod editing;
mod limits;
mod permissions;
mod project;
mod prompt;
mod tools;
mod turns;
