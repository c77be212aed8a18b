//! `run.json`: all that is settled before the first instance starts.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Build, Error, GraderVersion, Invocation, Limits, Result, Selection, Suite};

pub(crate) const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BenchPlan")]
#[non_exhaustive]
pub struct Plan {
    pub schema_version: u32,
    pub run: RunId,
    pub suite: Suite,
    pub dataset: DatasetVersion,
    pub selection: Selection,
    /// The selected ids. Each stays in the denominator, whatever becomes of it.
    pub instances: Vec<String>,
    pub arm: Invocation,
    /// Where the relay reaches each model, by `PROVIDER/NAME`.
    pub models: BTreeMap<String, String>,
    pub limits: Limits,
    pub harness: Build,
    pub solver: Build,
    /// The digests of the programs of Codex and Claude Code, if the arm has them.
    pub peers: BTreeMap<String, Sha256>,
    /// Null if none was at hand when the run began.
    pub grader: Option<GraderVersion>,
    /// The run whose tapes stood in for the provider.
    pub replay_of: Option<RunId>,
    #[serde(default)]
    pub engine: Engine,
}

/// What runs the containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Engine {
    #[default]
    Docker,
    Kubernetes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DatasetVersion {
    /// A file's name, or a name on the hub with its commit.
    pub origin: String,
    pub size: usize,
    pub sha256: Sha256,
}

impl std::fmt::Display for DatasetVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, of size {} and hash {:.12}", self.origin, self.size, self.sha256.as_str())
    }
}

impl Plan {
    /// What must be the same for two runs to sit the same exam, and is not.
    pub(crate) fn exam_differences(&self, other: &Self) -> Vec<&'static str> {
        differing([
            ("harness", self.harness.source.source_sha256 == other.harness.source.source_sha256),
            ("suite", self.suite == other.suite),
            ("dataset", self.dataset.sha256 == other.dataset.sha256),
            ("selection", self.instances == other.instances),
            ("limits", self.limits == other.limits),
        ])
    }

    /// What must be the same for `other` to go on with this run, and is not.
    pub(crate) fn differences(&self, other: &Self) -> Vec<&'static str> {
        let mut differences = self.exam_differences(other);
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

pub(crate) fn differing<const N: usize>(checks: [(&'static str, bool); N]) -> Vec<&'static str> {
    checks.into_iter().filter(|(_, is_same)| !is_same).map(|(name, _)| name).collect()
}

/// Refuses to go on with the run or pilot in `folder`, if it has `differences` from the request.
pub(crate) fn confirm_same(what: &str, folder: &Path, differences: &[&str]) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    let (folder, differences) = (folder.display(), differences.join(", "));
    Err(Error::usage(
        format!("{folder} holds a {what} that differs in its {differences}"),
        format!("To go on with it, repeat its command. For a new {what}, name another --out."),
    ))
}
