//! Tests the interactive agent in a real terminal, which tmux provides.

mod approvals;
mod commands;
mod first_start;
mod input;
mod interrupts;
mod live_output;
mod planning;
mod review;
mod screen;
mod status;
mod typing;

const AUTO: &[&str] = &["--permissions", "auto"];

/// A shell command that creates the file `waiting`, and then blocks until the test creates the file
/// `go`. It keeps a turn open while the test types.
const WAIT: &str = "touch waiting; until [ -e go ]; do sleep 0.05; done";
