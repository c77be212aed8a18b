//! Exit codes. After a signal, the code is 128 plus its number.

use proofmark_solve::Delivery;

/// Accepted; for `run`, finished.
pub const SUCCESS: u8 = 0;
/// No verdict: the provider, git, the sandbox or I/O failed.
pub const FAILURE: u8 = 1;
/// Bad usage or config, or no check can be found.
pub const USAGE: u8 = 2;
/// The gate rejected. Only ever with a complete `verdict.json`.
pub const REJECTED: u8 = 3;
/// A step, time or cost limit ended the work before a verdict.
pub const LIMIT: u8 = 4;
/// The gate accepted, but the patch could not go where it was meant to.
pub const UNDELIVERED: u8 = 5;
/// The user quit with Ctrl-C.
pub const INTERRUPTED: u8 = 130;

pub fn for_verdict(verdict: &proofmark_gate::Verdict) -> u8 {
    if verdict.is_accepted() { SUCCESS } else { REJECTED }
}

/// The exit code of a run that reached a verdict. `delivery` is `None` if the patch was rejected.
pub fn for_delivery(delivery: Option<&Delivery>) -> u8 {
    match delivery {
        Some(Delivery::Kept { .. }) => UNDELIVERED,
        Some(_) => SUCCESS,
        None => REJECTED,
    }
}

/// The exit code of a command that waited for another process's run, such as `watch`.
pub fn for_phase(phase: &proofmark_solve::RunPhase) -> u8 {
    match phase {
        proofmark_solve::RunPhase::Accepted { delivery: Some(Delivery::Kept { .. }), .. } => {
            UNDELIVERED
        }
        proofmark_solve::RunPhase::Accepted { .. } => SUCCESS,
        proofmark_solve::RunPhase::Rejected { .. } => REJECTED,
        _ => FAILURE,
    }
}
