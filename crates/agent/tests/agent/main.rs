//! Tests of the agent, with a scripted model and a real temporary folder.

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
