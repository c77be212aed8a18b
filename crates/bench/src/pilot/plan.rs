//! A pilot's folder, and the plan in its `pilot.json`.

use std::path::{Path, PathBuf};

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::Task;
use crate::attempt::Attempts;
use crate::{Error, Kind, Result, Source, files};

pub(super) const PLAN: &str = "pilot.json";
pub(super) const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "PilotArm")]
pub enum Arm {
    /// `run`.
    Baseline,
    /// `solve --team`.
    Orchestrated,
}

/// `pilot.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) schema_version: u32,
    pub(super) run: RunId,
    pub(super) solver: Source,
    pub(super) flags: Vec<String>,
    pub(super) config_sha256: Sha256,
    pub(super) tasks: Vec<Task>,
    /// The tasks whose validation passes with no patch at all.
    pub(super) unproving: Vec<String>,
    pub(super) seed: u64,
    /// In the order in which they run.
    pub(super) cells: Vec<Cell>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Cell {
    pub(super) task: String,
    pub(super) arm: Arm,
}

/// A pilot on disk, finished or not.
pub struct Pilot {
    pub(super) folder: PathBuf,
    pub(super) plan: Plan,
}

impl Arm {
    pub(super) fn kind(self) -> Kind {
        if self == Self::Baseline { Kind::Run } else { Kind::Team }
    }
}

impl Pilot {
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(PLAN).is_file() {
            let problem = format!("{} holds no pilot", folder.display());
            return Err(Error::usage(problem, "Name the folder that `pilot run --out` was given."));
        }
        Ok(Self {
            plan: files::read_versioned(&folder.join(PLAN), SCHEMA_VERSION)?,
            folder: folder.into(),
        })
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = (&Cell, &Task, Attempts)> {
        (1..).zip(&self.plan.cells).filter_map(|(number, cell): (u32, _)| {
            let task = self.plan.tasks.iter().find(|task| task.id == cell.task)?;
            Some((cell, task, Attempts(self.folder.join(format!("cells/{number:02}")))))
        })
    }
}
