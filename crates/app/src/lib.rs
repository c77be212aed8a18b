//! What Proofmark's front ends share: the command line, and the interactive agent.
//!
//! - [`flags`] and [`settings`] turn what the user typed and configured into what the other crates
//!   need: a model client, a sandbox policy, an agent's settings.
//! - [`gate_run`], [`review_run`], [`run_setup`] and [`agent_environment`] use those to run the gate,
//!   a review, the solver or an agent in the user's project.
//! - [`display`] puts events and verdicts into words. It returns strings, and prints nothing.

pub mod agent_environment;
pub mod atomic_write;
pub mod checkpoint_recorder;
mod context;
pub mod conversations;
pub mod debug_log;
pub mod display;
mod error;
pub mod exit;
pub mod flags;
pub mod gate_run;
pub mod input;
pub mod paths;
pub mod receipts;
pub mod review_run;
pub mod run_setup;
pub mod settings;
pub mod signals;
pub mod test_baseline;

pub use context::{Context, Notices};
pub use error::{CommandError, Result, StorageFault};
