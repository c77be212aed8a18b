//! The interface through which the driver runs attempts in Docker or on a cluster.

use std::path::PathBuf;

use proofmark_exec::Cancel;

use crate::Result;
use crate::attempt::AttemptFolder;
use crate::spec::AttemptSpec;

/// Something that can run an attempt's container: Docker, or a Kubernetes cluster.
pub trait ContainerEngine: Sync {
    /// Called once before the first attempt starts.
    fn prepare(&self, cancel: &Cancel) -> Result<()>;

    /// Whether the engine still holds an attempt that was started by a driver which has since been
    /// killed.
    fn is_still_running(&self, _id: &str, _attempt: &AttemptFolder) -> bool {
        false
    }

    /// Runs one container to its end, and stores what it sends.
    fn run_attempt(&self, job: AttemptJob, cancel: &Cancel) -> Result<()>;

    /// Removes everything that the run has in the engine, including leftovers of a driver that was
    /// killed.
    fn clear(&self) -> Result<()>;
}

/// What an engine needs to run one attempt.
pub struct AttemptJob<'a> {
    pub id: &'a str,
    pub attempt: &'a AttemptFolder,
    pub spec: AttemptSpec,
    pub image: &'a str,
    /// For a replay, the recorded tape from which the relay answers.
    pub replay_tape: Option<PathBuf>,
}
