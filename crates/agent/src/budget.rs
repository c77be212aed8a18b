//! The steps, time and money that a run may spend, and what it has spent.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use proofmark_model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

/// The most that a run may spend. `None` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// A step is one request to the model, with its retries.
    pub max_steps: Option<u32>,
    /// Also cuts a stream or a command that is under way.
    pub timeout: Option<Duration>,
    /// In dollars. No request starts once it is reached, so the last one may go over.
    pub max_cost: Option<f64>,
}

/// The limit that ended the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Steps,
    Time,
    Cost,
    /// The conversation outgrew the model's context window.
    Context,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Limit::Steps => "step limit",
            Limit::Time => "time limit",
            Limit::Cost => "cost limit",
            Limit::Context => "context limit",
        })
    }
}

/// One account for every turn and agent of a run. Threads may share it.
#[derive(Debug)]
pub struct Budget {
    limits: Limits,
    deadline: Option<Instant>,
    spent: Mutex<Spent>,
}

#[derive(Debug, Default)]
struct Spent {
    steps: u32,
    usage: Usage,
    /// Some reply came with no cost, so a cost limit can no longer be kept.
    cost_unknown: bool,
}

impl Budget {
    /// Starts the clock.
    pub fn new(limits: Limits) -> Self {
        let deadline = limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Budget { limits, deadline, spent: Mutex::default() }
    }

    pub fn usage(&self) -> Usage {
        self.spent().usage
    }

    pub fn steps(&self) -> u32 {
        self.spent().steps
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Claims the next step and gives its number, unless a limit forbids it.
    pub(crate) fn take_step(&self) -> Result<u32, Limit> {
        let mut spent = self.spent();
        let cost = spent.usage.cost.unwrap_or(0.0);
        if self.is_out_of_time() {
            Err(Limit::Time)
        } else if self.limits.max_steps.is_some_and(|max| spent.steps >= max) {
            Err(Limit::Steps)
        } else if self.limits.max_cost.is_some_and(|max| cost >= max || spent.cost_unknown) {
            Err(Limit::Cost)
        } else {
            spent.steps += 1;
            Ok(spent.steps)
        }
    }

    pub(crate) fn charge(&self, usage: Usage) {
        let mut spent = self.spent();
        spent.usage += usage;
        spent.cost_unknown |= usage.cost.is_none();
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
