//! Records that a run is alive, so that edits made after it was killed can be told from its own.

use std::fs::{self, File};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::error::PathContext;

const FILE: &str = "alive";
const INTERVAL: Duration = Duration::from_millis(250);

/// Updates the modification time of a file at short intervals, until it is dropped.
pub struct Heartbeat {
    _running: Sender<()>,
}

impl Heartbeat {
    pub fn start(folder: &Path) -> Result<Self> {
        let file = File::create(folder.join(FILE)).at(folder)?;
        let (running, stop) = mpsc::channel();
        thread::spawn(move || {
            while stop.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        });
        Ok(Self { _running: running })
    }

    /// A time by which a killed run's commands had ended: its last heartbeat, plus a grace period.
    pub fn stopped(folder: &Path) -> SystemTime {
        let last = fs::metadata(folder.join(FILE)).and_then(|file| file.modified());
        last.unwrap_or_else(|_| SystemTime::now()) + 8 * INTERVAL
    }
}
