//! What the roles of a `solve` run add to the machine's evidence.
//!
//! Models wrote most of this, so none of it is taken on trust. The verdict looks each quote up in
//! the task, and ignores whatever was said of another tree.

mod contract;
mod examination;

use proofmark_repo::TreeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingId, Kind};
pub use contract::{Contract, Requirement, RequirementKind, find_quote};
pub use examination::{Cover, Coverage, Examination, Objection, Probe, ProbeRun};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    pub task: String,
    /// Only a team has one. Its requirements must then be covered.
    pub contract: Option<Contract>,
    pub assignments: Vec<Assignment>,
    pub trespasses: Vec<Trespass>,
    /// Objections to earlier trees. One stands until its probe passes, or a verifier lets it go.
    pub standing: Vec<Objection>,
    pub examination: Option<Examination>,
    pub raised: Vec<Raised>,
    pub rulings: Vec<Ruling>,
    pub todos: Vec<Todo>,
    pub costs: Vec<RoleCost>,
}

/// One worker's part of the task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// Short, in lower-case letters, digits and hyphens.
    pub name: String,
    /// What to do, and what other workers rely on.
    pub goal: String,
    /// Files and folders from the repository's root, with no wildcards. `.` is everything.
    pub paths: Vec<String>,
    /// The assignments whose work this one starts from.
    #[serde(default)]
    pub after: Vec<String>,
}

/// A change outside its worker's paths. It was left out of the patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trespass {
    pub assignment: String,
    pub path: String,
    /// The assignment that has the path, if any.
    pub owner: Option<String>,
}

/// A finding that a person or an outside program added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Raised {
    pub text: String,
    pub paths: Vec<String>,
}

/// A fresh verifier's word on one finding, for one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub finding: FindingId,
    pub tree: TreeId,
    /// Whether the finding should still block.
    pub stands: bool,
    /// The words of the task that call for the change.
    pub quote: Option<String>,
    pub reason: String,
}

/// A blocking finding that went back to its owners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    pub finding: FindingId,
    pub kind: Kind,
    pub subject: String,
    /// Roles.
    pub owners: Vec<String>,
    /// The round whose verdict had it first.
    pub opened: u32,
    pub closed: Option<Closure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Closure {
    pub round: u32,
    pub how: Resolution,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// It is no longer found.
    Repaired,
    /// A verifier ruled that it need not block.
    Judged,
    Waived,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoleCost {
    pub role: String,
    /// The model or outside agent in that role.
    pub player: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Null when unknown.
    pub dollars: Option<f64>,
}

impl Review {
    /// The examination of `tree`. One of any other tree is stale.
    pub fn examination_of(&self, tree: &TreeId) -> Option<&Examination> {
        self.examination.as_ref().filter(|examination| examination.tree == *tree)
    }

    /// Every objection that was made to `tree`, or carried over to it.
    pub fn objections_to(&self, tree: &TreeId) -> impl Iterator<Item = &Objection> {
        let tried_here =
            move |it: &&Objection| it.probe.iter().all(|it| it.candidate.tree == *tree);
        let fresh = self.examination_of(tree).into_iter().flat_map(|it| &it.objections);
        fresh.chain(self.standing.iter().filter(tried_here))
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.clone().probes_mut().map(|probe| probe.clone()).collect()
    }

    pub(crate) fn probes_mut(&mut self) -> impl Iterator<Item = &mut Probe> {
        let examined = self.examination.iter_mut().flat_map(|examination| {
            let covering = examination.coverage.iter_mut().filter_map(|it| match &mut it.by {
                Cover::Probe(probe) => Some(&mut **probe),
                _ => None,
            });
            covering.chain(examination.objections.iter_mut().flat_map(|it| &mut it.probe))
        });
        examined.chain(self.standing.iter_mut().flat_map(|it| &mut it.probe))
    }
}

impl Raised {
    pub fn id(&self) -> FindingId {
        FindingId::new(Kind::Review, &self.text)
    }
}

impl Todo {
    /// As in "opened in round 1, repaired in round 2".
    pub fn history(&self) -> String {
        let Some(Closure { round, how }) = self.closed else {
            return format!("open since round {}", self.opened);
        };
        let how = ["repaired", "judged", "waived"][how as usize];
        format!("opened in round {}, {how} in round {round}", self.opened)
    }
}
