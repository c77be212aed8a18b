//! A pilot's folder, and the plan in its `pilot.json`.

use std::path::{Path, PathBuf};

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::PilotTask;
use crate::attempt::AttemptHistory;
use crate::{ArmKind, Error, Result, SourceVersion, files};

pub(super) const PLAN: &str = "pilot.json";
pub(super) const SCHEMA_VERSION: u32 = 1;

/// The two commands that a pilot compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PilotArm {
    /// `run`.
    Baseline,
    /// `solve --team`.
    Orchestrated,
}

/// `pilot.json`: everything about a pilot that is decided before its first cell runs.
#[derive(Serialize, Deserialize)]
pub(super) struct PilotPlan {
    pub(super) schema_version: u32,
    pub(super) run: RunId,
    pub(super) solver: SourceVersion,
    pub(super) flags: Vec<String>,
    pub(super) config_sha256: Sha256,
    pub(super) tasks: Vec<PilotTask>,
    /// The tasks whose validation passes with no patch at all.
    pub(super) unproving: Vec<String>,
    pub(super) seed: u64,
    /// The cells, in the order in which they run.
    pub(super) cells: Vec<PilotCell>,
}

/// One arm on one task.
#[derive(Serialize, Deserialize)]
pub(super) struct PilotCell {
    pub(super) task: String,
    pub(super) arm: PilotArm,
}

/// A pilot on disk, finished or not.
pub struct Pilot {
    pub(super) folder: PathBuf,
    pub(super) plan: PilotPlan,
}

impl PilotArm {
    pub(super) fn kind(self) -> ArmKind {
        if self == Self::Baseline { ArmKind::Run } else { ArmKind::Team }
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

    pub(super) fn cells(&self) -> impl Iterator<Item = (&PilotCell, &PilotTask, AttemptHistory)> {
        (1..).zip(&self.plan.cells).filter_map(|(number, cell): (u32, _)| {
            let task = self.plan.tasks.iter().find(|task| task.id == cell.task)?;
            Some((cell, task, AttemptHistory(self.folder.join(format!("cells/{number:02}")))))
        })
    }
}
