//! A session's permission mode, which the user can change even during a turn.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proofmark_agent::permissions::{PermissionMode, Permissions};

pub const PLAN: &str = "plan";

/// A shared handle to the mode: a change through one clone is seen by all.
#[derive(Clone)]
pub struct ModeSwitch {
    permissions: Permissions,
    position: Arc<Mutex<Position>>,
}

struct Position {
    /// The current mode, or during planning the mode to return to.
    mode: PermissionMode,
    is_planning: bool,
}

impl ModeSwitch {
    pub fn of(permissions: &Permissions) -> Self {
        let position = Position { mode: permissions.policy.mode, is_planning: false };
        Self { permissions: permissions.clone(), position: Arc::new(position.into()) }
    }

    /// Returns the mode, or `None` while planning.
    pub fn get(&self) -> Option<PermissionMode> {
        let position = self.position();
        (!position.is_planning).then_some(position.mode)
    }

    pub fn is_planning(&self) -> bool {
        self.get().is_none()
    }

    pub fn set(&self, mode: Option<PermissionMode>) {
        let mut position = self.position();
        *position = Position { mode: mode.unwrap_or(position.mode), is_planning: mode.is_none() };
        self.permissions.switch_to(mode.unwrap_or(PermissionMode::ReadOnly));
    }

    pub fn toggle_planning(&self) {
        let before = self.position().mode;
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

    fn position(&self) -> MutexGuard<'_, Position> {
        self.position.lock().unwrap_or_else(PoisonError::into_inner)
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
