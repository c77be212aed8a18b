//! Turns a signal into a request to stop, so that work is kept and the user's tree restored.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use proofmark_exec::Cancel;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static CANCEL: LazyLock<Cancel> = LazyLock::new(|| {
    let stop = Arc::<AtomicBool>::default();
    // A second Ctrl-C does not wait. These fail only for signals that cannot be caught.
    let _ = flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, Arc::clone(&stop));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let _ = flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize);
        let _ = flag::register(signal, Arc::clone(&stop));
    }
    Cancel::when(stop)
});

/// Installs the signal handlers, and returns the token that a signal cancels. Before the first
/// call, a signal simply ends the process.
pub fn listen() -> &'static Cancel {
    &CANCEL
}

pub fn received() -> Option<u8> {
    Some(RECEIVED.load(Ordering::SeqCst) as u8).filter(|&signal| signal != 0)
}
