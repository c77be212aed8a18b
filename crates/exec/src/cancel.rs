//! Cooperative cancellation, for Ctrl-C and deadlines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Asks work in progress to stop. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
    deadline: Option<Instant>,
}

impl Cancel {
    /// A token that is cancelled when other code, such as a signal handler, sets `flag`.
    pub fn when(flag: Arc<AtomicBool>) -> Self {
        Self { flag, ..Self::default() }
    }

    /// A child token, which is also cancelled when `self` is, or at the deadline. Cancelling the
    /// child does not affect `self`.
    pub fn until(&self, deadline: Option<Instant>) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())), deadline }
    }

    pub fn cancel(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || self.parent.as_ref().is_some_and(|parent| parent.is_cancelled())
    }
}
