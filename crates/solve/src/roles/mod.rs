//! The roles of a run. Each has a Markdown prompt, and a Rust file that validates its answer.

mod answer;
mod brief;
pub(crate) mod check_scout;
mod contract;
pub(crate) mod contract_scout;
mod quote;
pub(crate) mod ruling_verifier;
pub(crate) mod scope_scout;
pub(crate) mod verifier;
pub(crate) mod worker;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `contract-scout`, `scope-scout`, `check-scout`, `verifier`, `worker`, or in a team
/// `worker:ASSIGNMENT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Role(String);

impl Role {
    pub fn worker() -> Self {
        Self("worker".into())
    }

    pub fn for_assignment(name: &str) -> Self {
        Self(format!("worker:{name}"))
    }

    fn scout(kind: &str) -> Self {
        Self(format!("{kind}-scout"))
    }

    fn verifier() -> Self {
        Self("verifier".into())
    }

    pub fn is_worker(&self) -> bool {
        self.0.starts_with("worker")
    }

    pub fn is_scout(&self) -> bool {
        !self.is_worker() && self.0.ends_with("-scout")
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
