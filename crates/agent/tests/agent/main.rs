//! The agent between a scripted model and a real folder.

mod background;
mod compaction;
mod editing;
mod faults;
mod golden;
mod limits;
mod logs;
mod permissions;
mod project;
mod prompt;
mod subagents;
mod tools;
mod turns;
