//! Opens a run's folder. A bundle has the same layout.

use std::fs;
use std::path::{Path, PathBuf};

use crate::attempt::AttemptHistory;
use crate::dataset::Dataset;
use crate::error::PathContext;
use crate::plan::SCHEMA_VERSION;
use crate::spec::AttemptSpec;
use crate::{BenchPlan, Error, Result, files};

pub(crate) const PLAN: &str = "run.json";
pub(crate) const DATASET: &str = "dataset.jsonl";
/// Only a bundle has this file.
pub(crate) const MANIFEST: &str = "manifest.json";

/// A benchmark run on disk, finished or not.
pub struct BenchRun {
    pub plan: BenchPlan,
    pub(crate) folder: PathBuf,
    pub(crate) dataset: Dataset,
}

impl BenchRun {
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(PLAN).is_file() {
            let problem = format!("{} holds no benchmark run", folder.display());
            return Err(Error::usage(problem, "Name the folder that `bench run --out` was given."));
        }
        let folder = folder.canonicalize().at(folder)?;
        let plan: BenchPlan = files::read_versioned(&folder.join(PLAN), SCHEMA_VERSION)?;
        if let Some(id) = plan.instances.iter().find(|id| !files::is_plain_name(id)) {
            return Err(Error::failed(format!("{PLAN} is damaged: {id:?} is no instance's id")));
        }
        Ok(Self { dataset: Dataset::open(&folder.join(DATASET), plan.suite)?, plan, folder })
    }

    /// Locks the run against other processes until the returned file is dropped. A bundle cannot be
    /// locked, since it must not change.
    pub(crate) fn lock(&self) -> Result<fs::File> {
        if self.folder.join(MANIFEST).exists() {
            let problem = format!("{} is a bundle, which cannot be changed", self.folder.display());
            return Err(Error::usage(problem, "Name the run that it was captured from."));
        }
        files::lock(&self.folder)
    }

    pub(crate) fn attempts(&self, id: &str) -> AttemptHistory {
        AttemptHistory(self.folder.join("instances").join(id))
    }

    /// Builds the instructions for the container of the instance `id`.
    pub(crate) fn spec(&self, id: &str) -> Result<AttemptSpec> {
        let (BenchPlan { suite, arm, peers, limits, .. }, instance) =
            (&self.plan, self.dataset.instance(id)?);
        Ok(AttemptSpec {
            task: suite.task(&instance),
            setup: suite.setup(&instance),
            arm: arm.clone(),
            peers: peers.keys().cloned().collect(),
            timeout_ms: limits.timeout_ms,
        })
    }
}
