//! The limits on the time, steps, cost and resources of one instance.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one instance may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BenchLimits")]
#[non_exhaustive]
pub struct Limits {
    pub timeout_ms: u64,
    pub max_steps: u32,
    /// Dollars. No request starts once this much is spent.
    pub max_cost: Option<f64>,
    /// As Docker takes them. Null is no limit.
    pub cpus: Option<String>,
    pub memory: Option<String>,
}

impl Limits {
    pub fn new(timeout: Duration, max_steps: u32, max_cost: Option<f64>) -> Self {
        let timeout_ms = timeout.as_millis() as u64;
        Self { timeout_ms, max_steps, max_cost, cpus: None, memory: None }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "InstanceLimit")]
#[non_exhaustive]
pub enum Limit {
    Time,
    Steps,
    Cost,
    /// The model's context window.
    Context,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Time => "time",
            Self::Steps => "steps",
            Self::Cost => "cost",
            Self::Context => "context",
        })
    }
}
