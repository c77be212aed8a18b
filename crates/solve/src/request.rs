//! The description of the work that a [`Solver`](crate::Solver) is asked to do.

use std::time::SystemTime;

use proofmark_agent as agent;
use proofmark_gate::{PlanOptions, RunId};
use proofmark_repo::{Isolation, Snapshot, TreeId};

use crate::{DEFAULT_MAX_ROUNDS, Destination, RoleBackends, RunStart};

/// One task, and how it is to be worked on, judged and delivered.
#[derive(Clone, Debug)]
pub struct SolveRequest {
    pub run: RunId,
    pub task: String,
    /// The working tree when the run began.
    pub base: TreeId,
    pub began: SystemTime,
    /// The working tree now.
    pub snapshot: Snapshot,
    pub options: PlanOptions,
    /// `None` chooses the best isolation that works on this machine.
    pub isolation: Option<Isolation>,
    /// Whether scouts divide the task, and a verifier checks the patch against its requirements.
    pub team: bool,
    pub cast: RoleBackends,
    pub agent: agent::AgentSettings,
    /// The most rounds of work and judgement.
    pub max_rounds: u32,
    pub destination: Destination,
}

impl SolveRequest {
    pub fn new(
        start: &RunStart,
        snapshot: Snapshot,
        options: PlanOptions,
        cast: RoleBackends,
    ) -> Self {
        Self {
            run: start.run.clone(),
            task: start.task.clone(),
            base: start.base.clone(),
            began: start.began,
            snapshot,
            options,
            isolation: None,
            team: start.team,
            cast,
            agent: agent::AgentSettings::default(),
            max_rounds: DEFAULT_MAX_ROUNDS.get(),
            destination: Destination::WorkingTree,
        }
    }
}
