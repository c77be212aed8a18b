//! Decides whether a tool call may run, and counts the refusals.
//!
//! `shell` parses a command, `effects` follows it through wrappers with what `programs` knows of
//! them, and `judge` holds each effect against a [`Policy`]. This guards against careless calls.
//! What a script or a build does once it runs is for the sandbox to bound.

mod decision;
mod effects;
mod judge;
mod policy;
mod programs;
mod rule;
mod shell;
mod word;
mod workspace;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proofmark_exec::Sandbox;

pub use decision::{Cause, Decision, Refusal, Refusals};
pub use policy::{Mode, Policy};
pub use rule::{Rule, RuleError};
pub use workspace::{Files, Workspace};

/// What a tool call would do. A relative path leads from where commands start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    Run(&'a str),
    Read(PathBuf),
    Write(PathBuf),
    /// Reads the file too, since a failed edit quotes it.
    Edit(PathBuf),
}

/// The permissions of a run. Its clones share one count of refusals, so a subagent takes a clone.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub policy: Policy,
    refusals: Arc<Mutex<Refusals>>,
}

impl Permissions {
    pub fn new(policy: Policy) -> Self {
        Self { policy, refusals: Arc::default() }
    }

    pub fn refusals(&self) -> Refusals {
        self.counts().clone()
    }

    pub(crate) fn check(&self, action: &Action, sandbox: &Sandbox) -> Result<(), Refusal> {
        let decision = self.policy.permit(action, &Workspace::of(sandbox));
        decision.headless().inspect_err(|refusal| self.counts().add(refusal.cause))
    }

    /// Whether a search may show a file's lines. Leaving them out is no refusal.
    pub(crate) fn may_show(&self, file: PathBuf, workspace: &Workspace) -> bool {
        self.policy.permit(&Action::Read(file), workspace) == Decision::Allow
    }

    fn counts(&self) -> MutexGuard<'_, Refusals> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
