use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Asks work in progress to stop. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// Follows a flag that something else sets, such as a signal handler.
    pub fn when(flag: Arc<AtomicBool>) -> Self {
        Self { flag, parent: None }
    }

    /// Stops with `self`, and can also be stopped alone.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn cancel(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst)
            || self.parent.as_ref().is_some_and(|parent| parent.is_cancelled())
    }
}
