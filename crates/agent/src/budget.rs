//! The steps, time and money that a run may spend, and what it has spent.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use proofmark_model::{CostTracker, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Event;

/// The most steps, time and money that a run may spend. `None` means no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most requests to the model. A request and its retries count as one step.
    pub max_steps: Option<u32>,
    /// The wall-clock limit. It also interrupts a streaming reply or a running command.
    pub timeout: Option<Duration>,
    /// The cost limit in dollars. A request that could exceed the limit is not sent.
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

/// Tracks spending against [`Limits`] across every turn and agent of a run. Threads may share it.
#[derive(Debug)]
pub struct Budget {
    limits: Limits,
    deadline: Option<Instant>,
    steps: AtomicU32,
    cost_tracker: CostTracker,
}

impl Budget {
    /// Creates a budget. The time limit counts from now.
    pub fn new(limits: Limits) -> Self {
        let deadline = limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Budget {
            limits,
            deadline,
            steps: AtomicU32::new(0),
            cost_tracker: CostTracker::new(limits.max_cost),
        }
    }

    pub fn usage(&self) -> Usage {
        self.cost_tracker.usage()
    }

    /// The dollars that count against the cost limit. A request that broke off counts at the full
    /// amount reserved for it, so this can be more than the cost in [`Budget::usage`].
    pub fn committed(&self) -> f64 {
        self.cost_tracker.spent()
    }

    /// Stores the amount spent in `file`, so that the cost limit also covers earlier and later
    /// processes of the same run.
    pub fn persist_to(&self, file: PathBuf) {
        self.cost_tracker.persist_to(file);
    }

    pub fn steps(&self) -> u32 {
        self.steps.load(Ordering::Relaxed)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Adds the usage that an external agent backend reported, and returns an event with the
    /// totals.
    pub fn charge(&self, usage: Usage) -> Event {
        self.cost_tracker.charge(usage);
        self.usage_event(usage)
    }

    pub(crate) fn usage_event(&self, latest: Usage) -> Event {
        Event::Usage { steps: self.steps(), usage: self.usage(), latest }
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Counts one more step and returns its number, or returns the limit that forbids another step.
    pub(crate) fn take_step(&self) -> Result<u32, Limit> {
        if self.is_out_of_time() {
            return Err(Limit::Time);
        }
        if self.cost_tracker.is_used_up() {
            return Err(Limit::Cost);
        }
        let max = self.limits.max_steps.unwrap_or(u32::MAX);
        let next = |steps| (steps < max).then(|| steps + 1);
        let taken = self.steps.try_update(Ordering::Relaxed, Ordering::Relaxed, next);
        taken.map(|before| before + 1).map_err(|_| Limit::Steps)
    }

    /// The tracker to pass to `Client::complete_within`, which enforces the cost limit.
    pub(crate) fn cost_tracker(&self) -> &CostTracker {
        &self.cost_tracker
    }
}
