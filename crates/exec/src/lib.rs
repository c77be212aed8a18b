//! One sandbox a workspace, through which its commands and file tools all go.
//!
//! A [`Host`] knows how this machine confines processes. A [`Layout`] says what one workspace
//! looks like from inside. A [`Sandbox`] is a live copy of our own program in there, which
//! [`serve`]s commands and file operations until it is dropped, and takes every process with it.

mod activity;
mod caches;
mod cancel;
mod backend;
mod host;
mod masked_files;
mod credentials;
mod environment;
mod error;
mod guard;
mod home;
mod job;
mod layout;
mod output;
mod piped;
mod running;
mod sandbox;
mod server;
mod survey;
mod wire;
mod withheld;

pub use activity::status_change_time;
pub use cancel::Cancel;
pub use backend::Confinement;
pub use backend::bubblewrap::remedy;
pub use host::{Host, Mode, Settings};
pub use credentials::{Exceptions, Mask};
pub use environment::GIT_LOCATION_VARIABLES;
pub use error::Error;
pub use guard::{Reverted, is_hook_setting};
pub use job::{Exit, Finished, Job};
pub use layout::{Home, Layout, Mount, Occupant};
pub use piped::{Exchange, Piped};
pub use running::Running;
pub use sandbox::Sandbox;
pub use server::{SERVE_ARGUMENT, serve};
pub use wire::Matches;
pub use withheld::Withheld;

pub type Result<T> = std::result::Result<T, Error>;
