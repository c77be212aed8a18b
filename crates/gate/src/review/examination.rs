//! What a behaviour verifier made of one tree, with the machine's results for its probes.

use proofmark_exec::Exit;
use proofmark_repo::TreeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingId, Kind};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Examination {
    pub tree: TreeId,
    pub coverage: Vec<Coverage>,
    pub objections: Vec<Objection>,
    /// Doubts that rest on neither a probe nor the task's words.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// Its id.
    pub requirement: String,
    pub by: Cover,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cover {
    /// A test or check that the gate ran.
    Test(String),
    Probe(Box<Probe>),
    /// Lines of the diff, which a model only read.
    Citation {
        path: String,
        lines: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Objection {
    pub summary: String,
    /// The id of the requirement that is not met, if it is about one.
    pub requirement: Option<String>,
    /// Where the repair belongs.
    pub paths: Vec<String>,
    /// Words of the task that the diff goes against.
    pub quote: Option<String>,
    pub probe: Option<Probe>,
}

/// A script outside the patch, which exits 0 if the behaviour is right.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Probe {
    pub script: String,
    /// On the base's source, with the candidate's tests.
    pub base: ProbeRun,
    pub candidate: ProbeRun,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProbeRun {
    pub tree: TreeId,
    pub exit: Exit,
    pub output: String,
}

impl Examination {
    /// A probe that was to cover the requirement, and fails with the patch.
    pub fn failing_cover(&self, requirement: &str) -> Option<&Probe> {
        self.coverage.iter().filter(|it| it.requirement == requirement).find_map(|it| {
            match &it.by {
                Cover::Probe(probe) if !probe.candidate.passed() => Some(&**probe),
                _ => None,
            }
        })
    }
}

impl Objection {
    pub fn id(&self) -> FindingId {
        FindingId::new(Kind::Review, &self.summary)
    }
}

impl ProbeRun {
    pub fn passed(&self) -> bool {
        self.exit.success()
    }
}
