//! The folder in the relay's pod that holds each attempt's files until the driver collects them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::container::INSTALL_FOLDER;
use crate::error::PathContext;
use crate::program::POLL_INTERVAL;
use crate::spec::AttemptSpec;
use crate::transfer::{self, TransferFrame};
use crate::{Result, files};

pub const REGISTRATION: &str = "booking.json";
/// The relay writes this file if the container's files or the tape are incomplete. It holds the
/// reason, if the relay knows it.
pub const INCOMPLETE: &str = "shortfall.txt";

/// The description of an attempt that the driver uploads to the relay before it creates the
/// attempt's Job.
#[derive(Serialize, Deserialize)]
pub struct AttemptRegistration {
    /// A random secret with which the Job identifies itself to the relay. No other Job knows it.
    pub token: String,
    pub spec: AttemptSpec,
    /// For a replay, the content of the recorded tape from which the relay answers.
    pub replay_tape: Option<String>,
}

/// The folder of one attempt in the relay's pod, named after the attempt's Job.
pub struct StoredAttempt(PathBuf);

pub fn folder() -> PathBuf {
    Path::new(INSTALL_FOLDER).join("spool")
}

impl StoredAttempt {
    pub fn named(name: &str) -> Option<Self> {
        files::is_plain_name(name).then(|| Self(folder().join(name)))
    }

    pub fn registration(&self) -> Result<AttemptRegistration> {
        files::read_json(&self.file(REGISTRATION))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The folder with the files that the driver will collect.
    pub fn record(&self) -> PathBuf {
        self.file("record")
    }

    /// Returns true only for the first caller, so that neither the agent nor a restarted pod can
    /// send a second set of results.
    pub fn claim(&self) -> bool {
        File::create_new(self.file("claimed")).is_ok()
    }

    pub fn is_stop_requested(&self) -> bool {
        self.file("called-off").exists()
    }

    /// Marks the attempt as finished. `incomplete` is `Some` if files are missing, and holds an
    /// empty text if only the pod's status can say why.
    pub fn close(&self, incomplete: Option<String>) -> Result<()> {
        incomplete.iter().try_for_each(|why| files::write(&self.record().join(INCOMPLETE), why))?;
        files::write(&self.file("closed"), "")
    }

    /// Stops the attempt if it is still running, and sends its files to stdout. It is safe to call
    /// this again after a failed download.
    pub fn stop_and_send_files(&self) -> Result<()> {
        fs::write(self.file("called-off"), "").at(&self.0)?;
        if self.claim() {
            self.close(Some(String::new()))?;
        }
        while !self.file("closed").exists() {
            thread::sleep(POLL_INTERVAL);
        }
        for path in files::list_files(&self.record())? {
            let file = File::open(self.record().join(&path)).at(&path)?;
            transfer::send_file(&path.to_string_lossy(), file)?;
        }
        transfer::send(&TransferFrame::End)
    }
}
