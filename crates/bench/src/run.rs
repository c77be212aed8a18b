//! A run's folder, which a bundle is a copy of.

use std::fs;
use std::path::{Path, PathBuf};

use crate::attempt::Attempts;
use crate::dataset::Dataset;
use crate::error::At;
use crate::plan::SCHEMA_VERSION;
use crate::spec::Order;
use crate::{Error, Plan, Result, files};

pub(crate) const PLAN: &str = "run.json";
pub(crate) const DATASET: &str = "dataset.jsonl";
/// Only a bundle has one.
pub(crate) const MANIFEST: &str = "manifest.json";

/// A benchmark run on disk, finished or not.
pub struct Run {
    pub plan: Plan,
    pub(crate) folder: PathBuf,
    pub(crate) dataset: Dataset,
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(PLAN).is_file() {
            let problem = format!("{} holds no benchmark run", folder.display());
            return Err(Error::usage(problem, "Name the folder that `bench run --out` was given."));
        }
        let folder = folder.canonicalize().at(folder)?;
        let plan: Plan = files::read_versioned(&folder.join(PLAN), SCHEMA_VERSION)?;
        if let Some(id) = plan.instances.iter().find(|id| !files::is_plain_name(id)) {
            return Err(Error::failed(format!("{PLAN} is damaged: {id:?} is no instance's id")));
        }
        Ok(Self { dataset: Dataset::open(&folder.join(DATASET), plan.suite)?, plan, folder })
    }

    /// Keeps other processes from changing the run, until the file is dropped.
    pub(crate) fn lock(&self) -> Result<fs::File> {
        if self.folder.join(MANIFEST).exists() {
            let problem = format!("{} is a bundle, which cannot be changed", self.folder.display());
            return Err(Error::usage(problem, "Name the run that it was captured from."));
        }
        files::lock(&self.folder)
    }

    pub(crate) fn attempts(&self, id: &str) -> Attempts {
        Attempts(self.folder.join("instances").join(id))
    }

    pub(crate) fn order(&self, id: &str) -> Result<Order> {
        let (Plan { suite, arm, peers, limits, .. }, instance) =
            (&self.plan, self.dataset.instance(id)?);
        Ok(Order {
            task: suite.task(&instance),
            scene: suite.scene(&instance),
            arm: arm.clone(),
            peers: peers.keys().cloned().collect(),
            timeout_ms: limits.timeout_ms,
        })
    }
}
