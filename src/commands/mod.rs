//! One file or folder for each command, with its flags and a function that returns its exit code.
//! `cli.rs` says how to add one.

pub mod acp;
pub mod apply;
pub mod bench;
pub mod chat;
pub mod clean;
pub mod completions;
pub mod demo;
pub mod doctor;
pub mod finding;
pub mod gate;
pub mod hook;
pub mod init;
pub mod man;
pub mod permit;
pub mod pilot;
pub mod probe;
pub mod resume;
pub mod review;
pub mod run;
pub mod runs;
pub mod schema;
pub mod show;
pub mod solve;
pub mod trust;
pub mod undo;
pub mod verify;
pub mod watch;
