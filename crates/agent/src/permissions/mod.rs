//! Decides whether a tool call may run, and counts the refusals.
//!
//! `shell` parses a command. `effects` lists what the command would do, using what `programs` knows
//! about common programs and wrappers. `evaluate` checks each effect against a [`Policy`].
//!
//! This protects against careless calls only. What a script or a build does once it runs is limited
//! by the sandbox.

mod action;
mod condition;
mod decision;
mod effects;
mod evaluate;
mod policy;
mod programs;
mod project_paths;
mod rule;
mod shell;
mod suggested_rules;
mod word;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::subscriber::NoSubscriber;

pub(crate) use action::MCP_TOOL_PREFIX;
pub use action::{McpToolImpact, ToolAction};
pub(crate) use condition::may_match;
pub use decision::{Decision, Refusal, RefusalCause, RefusalCounts};
pub use policy::{PermissionMode, Policy};
pub use project_paths::{FileSystemView, ProjectPaths};
pub use rule::{Rule, RuleError};

/// A [`Policy`], with the state that changes during a run: the refusal counts, and any rules or
/// mode that the user has chosen since. Clones share that state, so a subagent gets a clone.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub policy: Policy,
    refusals: Arc<Mutex<RefusalCounts>>,
    granted: Arc<Mutex<Vec<Rule>>>,
    switched_mode: Arc<Mutex<Option<PermissionMode>>>,
}

impl Permissions {
    pub fn new(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn refusals(&self) -> RefusalCounts {
        locked(&self.refusals).clone()
    }

    /// Adds allow rules for the rest of the run.
    pub fn grant(&self, rules: Vec<Rule>) {
        locked(&self.granted).extend(rules);
    }

    /// Overrides the policy's mode from the next call on.
    pub fn switch_to(&self, mode: PermissionMode) {
        *locked(&self.switched_mode) = Some(mode);
    }

    pub(crate) fn mode(&self) -> PermissionMode {
        locked(&self.switched_mode).unwrap_or(self.policy.mode)
    }

    pub(crate) fn permit(&self, action: &ToolAction, project: &ProjectPaths) -> Decision {
        self.effective_policy().permit(action, project)
    }

    /// Allow rules that would let `action` run without approval. Empty if no such rules are found,
    /// as when an `ask` rule matches.
    pub(crate) fn rules_for(&self, action: &ToolAction, project: &ProjectPaths) -> Vec<Rule> {
        // Pause the debug log, which would otherwise report a rule that is only being tried out.
        let _paused = tracing::subscriber::set_default(NoSubscriber::new());
        let mut policy = self.effective_policy();
        let rules =
            suggested_rules::rules(action, &evaluate::Evaluator { policy: &policy, project });
        policy.allow.extend(rules.iter().cloned());
        if policy.permit(action, project) == Decision::Allow { rules } else { Vec::new() }
    }

    pub(crate) fn count(&self, refusal: &Refusal) {
        locked(&self.refusals).add(refusal.cause);
    }

    /// Whether the policy allows reading `file`. Searches and the system prompt use this to leave
    /// files out, which does not count as a refusal.
    pub(crate) fn may_read(&self, file: PathBuf, project: &ProjectPaths) -> bool {
        self.policy.permit(&ToolAction::Read(file), project) == Decision::Allow
    }

    fn effective_policy(&self) -> Policy {
        let mut policy = Policy { mode: self.mode(), ..self.policy.clone() };
        policy.allow.extend(locked(&self.granted).iter().cloned());
        policy
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
