//! `run.json`: everything about a run that is decided before its first instance starts.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ArmInvocation, BenchLimits, BenchSuite, BinaryProvenance, Error, GraderVersion,
    InstanceSelection, Result,
};

pub(crate) const SCHEMA_VERSION: u32 = 1;

/// The settings and provenance of a benchmark run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchPlan {
    pub schema_version: u32,
    pub run: RunId,
    pub suite: BenchSuite,
    pub dataset: DatasetVersion,
    pub selection: InstanceSelection,
    /// The ids of the selected instances. Each counts in the score's denominator, whatever its
    /// outcome.
    pub instances: Vec<String>,
    pub arm: ArmInvocation,
    /// The provider's address for each model, by `PROVIDER/NAME`.
    pub models: BTreeMap<String, String>,
    pub limits: BenchLimits,
    pub harness: BinaryProvenance,
    pub solver: BinaryProvenance,
    /// The digests of the Codex and Claude Code executables, if the arm uses them.
    pub peers: BTreeMap<String, Sha256>,
    /// Null if no grader was installed when the run began.
    pub grader: Option<GraderVersion>,
    /// For a replay, the run whose recorded responses were used in place of the provider.
    pub replay_of: Option<RunId>,
    #[serde(default)]
    pub engine: Engine,
}

/// The system that runs the containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    #[default]
    Docker,
    Kubernetes,
}

/// Identifies the dataset of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DatasetVersion {
    /// The dataset's file name, or its name on the Hugging Face hub with the commit.
    pub origin: String,
    pub size: usize,
    pub sha256: Sha256,
}

impl std::fmt::Display for DatasetVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, of size {} and hash {:.12}", self.origin, self.size, self.sha256.as_str())
    }
}

impl BenchPlan {
    /// Names the settings in which two runs differ, among those that must match for their scores to
    /// be compared.
    pub(crate) fn task_set_differences(&self, other: &Self) -> Vec<&'static str> {
        differing([
            ("harness", self.harness.source.source_sha256 == other.harness.source.source_sha256),
            ("suite", self.suite == other.suite),
            ("dataset", self.dataset.sha256 == other.dataset.sha256),
            ("selection", self.instances == other.instances),
            ("limits", self.limits == other.limits),
        ])
    }

    /// Names the settings in which `other` differs, among those that must match for it to resume
    /// this run.
    pub(crate) fn differences(&self, other: &Self) -> Vec<&'static str> {
        let mut differences = self.task_set_differences(other);
        let builds = [(&self.solver, &other.solver), (&self.harness, &other.harness)];
        let same_binaries =
            builds.iter().all(|(a, b)| a.source == b.source && a.binary_sha256 == b.binary_sha256);
        let same_libraries = builds.iter().all(|(a, b)| a.libraries == b.libraries);
        differences.extend(differing([
            ("binary", same_binaries),
            // Another binary may well need other libraries, which is not worth a second mention.
            ("shared libraries", same_libraries || !same_binaries),
            ("arm", self.arm == other.arm && self.replay_of == other.replay_of),
            ("provider's address", self.models == other.models),
            ("engine", self.engine == other.engine),
            ("peer programs", self.peers == other.peers),
        ]));
        differences
    }
}

/// Takes pairs of a setting's name and whether it is the same, and returns the names of those that
/// are not.
pub(crate) fn differing<const N: usize>(checks: [(&'static str, bool); N]) -> Vec<&'static str> {
    checks.into_iter().filter(|(_, is_same)| !is_same).map(|(name, _)| name).collect()
}

/// Refuses to resume the run or pilot in `folder` if the new request has any `differences` from it.
pub(crate) fn check_same(what: &str, folder: &Path, differences: &[&str]) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    let (folder, differences) = (folder.display(), differences.join(", "));
    Err(Error::usage(
        format!("{folder} holds a {what} that differs in its {differences}"),
        format!("To go on with it, repeat its command. For a new {what}, name another --out."),
    ))
}
