//! Where the relay's pod keeps each attempt until the driver collects it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::container::HOME;
use crate::error::At;
use crate::program::POLL;
use crate::spec::Order;
use crate::transfer::{self, Frame};
use crate::{Result, files};

pub const BOOKING: &str = "booking.json";
/// Says by its absence that the container sent all, and that the tape is whole.
pub const SHORTFALL: &str = "shortfall.txt";

/// What the driver tells the relay before it makes a Job.
#[derive(Serialize, Deserialize)]
pub struct Booking {
    /// Only that Job knows it.
    pub ticket: String,
    pub order: Order,
    /// The tape to answer from.
    pub earlier: Option<String>,
}

pub struct Slot(PathBuf);

pub fn folder() -> PathBuf {
    Path::new(HOME).join("spool")
}

impl Slot {
    pub fn named(name: &str) -> Option<Self> {
        files::is_plain_name(name).then(|| Self(folder().join(name)))
    }

    pub fn booking(&self) -> Result<Booking> {
        files::read_json(&self.file(BOOKING))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The attempt's files.
    pub fn record(&self) -> PathBuf {
        self.file("record")
    }

    /// True once. So neither the agent nor a pod that is started twice can send a second record.
    pub fn claim(&self) -> bool {
        File::create_new(self.file("claimed")).is_ok()
    }

    pub fn is_called_off(&self) -> bool {
        self.file("called-off").exists()
    }

    /// `shortfall` is empty if only the pod can say what went wrong.
    pub fn close(&self, shortfall: Option<String>) -> Result<()> {
        shortfall.iter().try_for_each(|why| files::write(&self.record().join(SHORTFALL), why))?;
        files::write(&self.file("closed"), "")
    }

    /// Ends the attempt if it has not ended, and sends its files on stdout. It can be repeated.
    pub fn hand_over(&self) -> Result<()> {
        fs::write(self.file("called-off"), "").at(&self.0)?;
        if self.claim() {
            self.close(Some(String::new()))?;
        }
        while !self.file("closed").exists() {
            thread::sleep(POLL);
        }
        for path in files::under(&self.record())? {
            let file = File::open(self.record().join(&path)).at(&path)?;
            transfer::send_file(&path.to_string_lossy(), file)?;
        }
        transfer::send(&Frame::End)
    }
}
