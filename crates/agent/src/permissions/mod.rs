//! Decides whether a tool call may run, and counts the refusals.

mod decision;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proofmark_exec::Sandbox;

pub use decision::{Cause, Decision, Refusal, Refusals};

/// What a tool call would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    Run(&'a str),
    Read(PathBuf),
    Edit(PathBuf),
}

/// The permissions of a run. Its clones share one count of refusals, so a subagent takes a clone.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    refusals: Arc<Mutex<Refusals>>,
}

impl Permissions {
    pub fn refusals(&self) -> Refusals {
        self.counts().clone()
    }

    pub(crate) fn check(&self, _action: &Action, _sandbox: &Sandbox) -> Result<(), Refusal> {
        Decision::Allow.headless().inspect_err(|refusal| self.counts().add(refusal.cause))
    }

    fn counts(&self) -> MutexGuard<'_, Refusals> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
