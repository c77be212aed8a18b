//! A pilot: a team's own tasks, each done by a plain agent and by the orchestrated one, and each
//! patch reviewed by a person who is not told whose it is.

mod cell;
mod manifest;
mod plan;
mod report;
mod request;
mod review;

pub use manifest::Task;
pub use plan::{Arm, Pilot};
pub use report::{CellRow, Report, Tally};
pub use request::Request;
pub use review::{Case, Review};
