//! The steps, time and money that a run may spend, and what it has spent.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use proofmark_model::{Account, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Event;

/// The most that a run may spend. `None` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// A step is one request to the model, with its retries.
    pub max_steps: Option<u32>,
    /// Also cuts a stream or a command that is under way.
    pub timeout: Option<Duration>,
    /// In dollars. No request starts that could go over it.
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
    steps: AtomicU32,
    account: Account,
}

impl Budget {
    /// Starts the clock.
    pub fn new(limits: Limits) -> Self {
        let deadline = limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Budget {
            limits,
            deadline,
            steps: AtomicU32::new(0),
            account: Account::new(limits.max_cost),
        }
    }

    pub fn usage(&self) -> Usage {
        self.account.usage()
    }

    /// The dollars that count against the limit: an attempt that broke off takes all it set aside.
    pub fn committed(&self) -> f64 {
        self.account.spent()
    }

    /// Shares the cost limit with other processes of the same run, by way of `file`.
    pub fn keep_in(&self, file: PathBuf) {
        self.account.keep_in(file);
    }

    pub fn steps(&self) -> u32 {
        self.steps.load(Ordering::Relaxed)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Counts what an outside agent says that it used.
    pub fn charge(&self, usage: Usage) -> Event {
        self.account.charge(usage);
        self.report(usage)
    }

    pub(crate) fn report(&self, latest: Usage) -> Event {
        Event::Usage { steps: self.steps(), usage: self.usage(), latest }
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Claims the next step and gives its number, unless a limit forbids it.
    pub(crate) fn take_step(&self) -> Result<u32, Limit> {
        if self.is_out_of_time() {
            return Err(Limit::Time);
        }
        if self.account.is_used_up() {
            return Err(Limit::Cost);
        }
        let max = self.limits.max_steps.unwrap_or(u32::MAX);
        let next = |steps| (steps < max).then(|| steps + 1);
        let taken = self.steps.try_update(Ordering::Relaxed, Ordering::Relaxed, next);
        taken.map(|before| before + 1).map_err(|_| Limit::Steps)
    }

    /// What every request must be made within, by `Client::complete_within`.
    pub(crate) fn account(&self) -> &Account {
        &self.account
    }
}
