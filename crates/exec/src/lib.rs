//! Runs an agent's or a check's commands and file operations in a sandbox, one for each workspace.
//!
//! A [`SandboxHost`] holds the settings and the backend (bubblewrap, Landlock or none) that works on this
//! machine. A [`SandboxLayout`] describes one workspace as its commands see it. [`Sandbox::start`]
//! combines the two: it starts a confined copy of Proofmark's binary, which [`serve`]s requests
//! over a socket. Dropping the [`Sandbox`] ends every process in it.
//!
//! Start reading at `sandbox/mod.rs`. `backend/` confines the server, `credentials/` decides what
//! to hide, and `guard/` reverts writes to files that other programs would run.

mod activity;
mod backend;
mod caches;
mod cancel;
mod credentials;
mod environment;
mod error;
mod guard;
mod hidden;
mod home;
mod host;
mod job;
mod layout;
mod masked_files;
mod output;
mod piped;
mod project_scan;
mod protocol;
mod running;
mod sandbox;
mod server;

pub use activity::status_change_time;
pub use backend::SandboxKind;
pub use backend::bubblewrap::bubblewrap_setup_hint;
pub use cancel::Cancel;
pub use credentials::{FileMask, SandboxExceptions};
pub use environment::GIT_LOCATION_VARIABLES;
pub use error::Error;
pub use guard::{RevertedWrite, is_hook_setting};
pub use hidden::HiddenResources;
pub use host::{SandboxHost, SandboxMode, SandboxSettings};
pub use job::{Exit, Job, JobOutput};
pub use layout::{HomeMode, Mount, SandboxLayout, SandboxPurpose};
pub use piped::{PipedJob, PipedOutput};
pub use protocol::SearchResults;
pub use running::RunningJob;
pub use sandbox::Sandbox;
pub use server::{SERVE_ARGUMENT, serve};

pub type Result<T> = std::result::Result<T, Error>;
