//! Decides whether to retry a failed request, and how long to wait first.

use std::time::Duration;

use crate::attempt_error::AttemptError;

const MAX_ATTEMPTS: u32 = 9;
const MAX_DELAY: Duration = Duration::from_secs(30);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// How long to wait after `attempts` failures, or `None` to give up. The delay starts at `first`
/// and doubles each time.
///
/// A server that was never `reached` probably has another address or is not running, which the user
/// wants to hear at once. A server that went away during a run is worth waiting for.
pub(crate) fn delay(
    failure: &AttemptError,
    attempts: u32,
    first: Duration,
    reached: bool,
) -> Option<Duration> {
    match failure {
        _ if attempts >= MAX_ATTEMPTS || !failure.is_transient() => None,
        AttemptError::Unreachable(_) if !reached => None,
        AttemptError::Reported { retry_after: Some(asked), .. } => {
            Some(MAX_RETRY_AFTER.min(*asked))
        }
        _ => {
            let backoff = MAX_DELAY.min(first.saturating_mul(1 << (attempts - 1)));
            // Jitter keeps agents that failed together from coming back together.
            Some(backoff.mul_f64(1.0 - fastrand::f64() / 4.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Duration = Duration::from_millis(500);

    #[test]
    fn the_delay_doubles_up_to_a_ceiling_and_then_runs_out() {
        let cut = AttemptError::Broken("cut".into());
        for (attempts, seconds) in (1..).zip([0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0]) {
            let waited = delay(&cut, attempts, FIRST, true).unwrap().as_secs_f64();
            assert!((seconds * 0.75..=seconds).contains(&waited), "{attempts}: {waited}");
        }
        assert_eq!(delay(&cut, MAX_ATTEMPTS, FIRST, true), None);
    }

    #[test]
    fn retry_after_is_obeyed_within_reason() {
        let asking =
            |seconds| AttemptError::from_status(429, "", Some(Duration::from_secs(seconds)));
        assert_eq!(delay(&asking(7), 1, FIRST, true), Some(Duration::from_secs(7)));
        assert_eq!(delay(&asking(86_400), 1, FIRST, true), Some(MAX_RETRY_AFTER));
    }

    #[test]
    fn only_a_server_that_once_answered_is_waited_for() {
        let refused = AttemptError::Unreachable("refused".into());
        assert!(delay(&refused, 1, FIRST, false).is_none());
        assert!(delay(&refused, 1, FIRST, true).is_some());
    }
}
