//! The interface through which the driver runs attempts in Docker or on a cluster.

use std::path::PathBuf;

use proofmark_exec::Cancel;

use crate::Result;
use crate::attempt::Attempt;
use crate::spec::Order;

/// What an engine does for the driver.
pub trait Runner: Sync {
    fn prepare(&self, cancel: &Cancel) -> Result<()>;

    /// Whether an attempt that a killed driver began has gone on without it.
    fn has_under_way(&self, _id: &str, _attempt: &Attempt) -> bool {
        false
    }

    /// Runs one container to its end, and stores what it sends.
    fn attend(&self, assignment: Assignment, cancel: &Cancel) -> Result<()>;

    /// Removes all that the run has in the engine, a killed driver's too.
    fn clear(&self) -> Result<()>;
}

pub struct Assignment<'a> {
    pub id: &'a str,
    pub attempt: &'a Attempt,
    pub order: Order,
    pub image: &'a str,
    /// The tape to answer from.
    pub earlier: Option<PathBuf>,
}
