//! A session's permission mode, which the user can change even during a turn.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proofmark_agent::permissions::{PermissionMode, Permissions};

pub const PLAN: &str = "plan";

/// A shared handle to the mode: a change through one clone is seen by all.
#[derive(Clone)]
pub struct ModeSwitch {
    permissions: Permissions,
    state: Arc<Mutex<ModeState>>,
}

struct ModeState {
    /// The current mode, or during planning the mode to return to.
    mode: PermissionMode,
    is_planning: bool,
}

impl ModeSwitch {
    pub fn new(permissions: &Permissions) -> Self {
        let state = ModeState { mode: permissions.policy.mode, is_planning: false };
        Self { permissions: permissions.clone(), state: Arc::new(state.into()) }
    }

    /// Returns the mode, or `None` while planning.
    pub fn get(&self) -> Option<PermissionMode> {
        let state = self.state();
        (!state.is_planning).then_some(state.mode)
    }

    pub fn is_planning(&self) -> bool {
        self.get().is_none()
    }

    pub fn set(&self, mode: Option<PermissionMode>) {
        let mut state = self.state();
        *state = ModeState { mode: mode.unwrap_or(state.mode), is_planning: mode.is_none() };
        self.permissions.switch_to(mode.unwrap_or(PermissionMode::ReadOnly));
    }

    pub fn toggle_planning(&self) {
        let before = self.state().mode;
        self.set(self.is_planning().then_some(before));
    }

    /// Moves to the next of ask, auto and plan.
    pub fn cycle(&self) {
        self.set(match self.get() {
            Some(PermissionMode::Ask) => Some(PermissionMode::Auto),
            Some(PermissionMode::Auto) => None,
            _ => Some(PermissionMode::Ask),
        });
    }

    fn state(&self) -> MutexGuard<'_, ModeState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for ModeSwitch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get() {
            Some(mode) => mode.fmt(f),
            None => f.write_str(PLAN),
        }
    }
}
