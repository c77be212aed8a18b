//! Runs the table of cheats and honest changes on every stack beyond the first four. That takes
//! too long for every run of the tests, and needs conda-forge. Use `scripts/test-stacks`.

#[path = "../cli/harness/mod.rs"]
mod harness;
mod pyright;
mod verdicts;
