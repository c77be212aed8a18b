//! Takes a task to a verdict: roles, repair rounds, the run's journal and delivery.
//!
//! A [`Solver`] lets workers change a tree, has the gate and a verifier judge each claim that the
//! work is done, sends the findings back, and delivers what is accepted. Every costly step goes
//! through the [`Journal`], so a run is resumed by running it again.
//!
//! Start reading at `solver.rs`, then `rounds.rs`, or `standalone.rs` for the review of anyone's
//! change. `roles/` has each role's prompt and the checks
//! on its answer. `backends/` has the agents that can fill a role, and says how to add one.

mod backends;
mod checks;
mod delivery;
mod error;
mod evaluator;
mod event;
mod journal;
mod merge;
mod ownership;
mod receipt_extras;
mod repair_policy;
mod role_session;
mod roles;
mod rounds;
mod run_context;
mod solver;
mod standalone;
mod todos;
mod trajectory;
mod worker_pool;

pub use backends::{
    AgentBackend, BackendSpec, ExternalAgent, RoleBackends, credentials, key_variables,
};
pub use delivery::{Delivery, Destination};
pub use error::Error;
pub use event::{Event, RunEvent};
pub use journal::{Journal, RunPhase, RunStart, RunStatus, StoredSettings};
pub use receipt_extras::{ReceiptExtras, RoleCost};
pub use repair_policy::{DEFAULT_MAX_ROUNDS, NextStep, RepairDecision, RoundOutcome, StopCause};
pub use roles::Role;
pub use roles::worker::{
    WorkerTerms, hand_over_probes, probe_instructions, reason_to_give_up, repair_brief,
    repair_message, rules as worker_rules,
};
pub use solver::{SolveOutcome, SolveRequest, Solver};
pub use standalone::GivenChange;
pub use todos::Todo;
pub use trajectory::Trajectory;

pub type Result<T> = std::result::Result<T, Error>;
