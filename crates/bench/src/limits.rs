//! The limits on the time, steps, cost and resources of one instance.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The limits that apply to each instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchLimits {
    pub timeout_ms: u64,
    pub max_steps: u32,
    /// The cost limit in dollars. No request to a model starts once this much is spent.
    pub max_cost: Option<f64>,
    /// The processor and memory limits, in Docker's notation. Null means no limit.
    pub cpus: Option<String>,
    pub memory: Option<String>,
}

impl BenchLimits {
    pub fn new(timeout: Duration, max_steps: u32, max_cost: Option<f64>) -> Self {
        let timeout_ms = timeout.as_millis() as u64;
        Self { timeout_ms, max_steps, max_cost, cpus: None, memory: None }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

/// The limit that ended an instance.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum InstanceLimit {
    Time,
    Steps,
    Cost,
    /// The model's context window.
    Context,
}

impl fmt::Display for InstanceLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Time => "time",
            Self::Steps => "steps",
            Self::Cost => "cost",
            Self::Context => "context",
        })
    }
}
