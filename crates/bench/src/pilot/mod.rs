//! A pilot compares a plain agent with the orchestrated team on the user's own tasks. A human
//! reviews each patch without knowing which arm made it.

mod cell;
mod manifest;
mod plan;
mod report;
mod request;
mod review;

pub use manifest::PilotTask;
pub use plan::{Pilot, PilotArm};
pub use report::{ArmTotals, CellRow, PilotReport};
pub use request::PilotRequest;
pub use review::{PilotCase, PilotReview};
