//! Knows whether anything in a sandbox can be writing. While nothing is, a change to the user's
//! folder is the user's own.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use crate::Reverted;
use crate::guard::Guard;

#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    requests: usize,
    /// Whether a process has outlived its command.
    has_strays: bool,
    /// Each time at which something ran, from its start to its end. The last may have none yet.
    periods: Vec<(SystemTime, Option<SystemTime>)>,
    guard: Option<Guard>,
}

/// One request that may write. Dropping it takes back what the request planted.
pub(crate) struct Busy {
    activity: Activity,
    has_strays: Option<bool>,
}

impl Activity {
    pub fn guarded_by(guard: Option<Guard>) -> Self {
        Self(Arc::new(Mutex::new(State { guard, ..State::default() })))
    }

    pub fn begin(&self) -> io::Result<Busy> {
        let mut state = self.state();
        state.guard.iter_mut().try_for_each(Guard::arm)?;
        if state.is_idle() {
            state.periods.push((file_time_now(), None));
        }
        state.requests += 1;
        Ok(Busy { activity: self.clone(), has_strays: None })
    }

    pub fn is_idle(&self) -> bool {
        self.state().is_idle()
    }

    pub fn was_busy_at(&self, moment: SystemTime) -> bool {
        let holds =
            |(start, end): &(_, Option<_>)| *start <= moment && end.is_none_or(|end| moment <= end);
        self.state().periods.iter().any(holds)
    }

    pub fn guards(&self, path: &Path) -> bool {
        self.state().guard.as_ref().is_some_and(|guard| guard.covers(path))
    }

    pub fn take_reverted(&self, is_thorough: bool) -> Vec<Reverted> {
        let mut state = self.state();
        let is_idle = state.is_idle();
        let Some(guard) = &mut state.guard else { return Vec::new() };
        if is_thorough {
            guard.settle(is_idle, true);
        }
        guard.take_reverted()
    }

    /// For when every process of the sandbox is gone.
    pub fn end(&self) {
        let guard = self.state().guard.take();
        guard.into_iter().for_each(|mut guard| guard.settle(true, true));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.requests == 0 && !self.has_strays
    }
}

impl Busy {
    pub fn found_strays(&mut self, has_strays: bool) {
        self.has_strays = Some(has_strays);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.activity.state();
        state.requests -= 1;
        state.has_strays = self.has_strays.unwrap_or(state.has_strays);
        let is_idle = state.is_idle();
        state.guard.iter_mut().for_each(|guard| guard.settle(is_idle, false));
        if let Some((_, end)) = state.periods.last_mut().filter(|_| is_idle) {
            *end = Some(SystemTime::now());
        }
    }
}

/// Files are stamped by a clock that lags a few milliseconds behind the usual one.
fn file_time_now() -> SystemTime {
    #[cfg(target_os = "linux")]
    let clock = ClockId::RealtimeCoarse;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::Realtime;
    SystemTime::UNIX_EPOCH + clock_gettime(clock).try_into().unwrap_or(Duration::ZERO)
}

/// A file's ctime: when its content or metadata last changed. No program can set it to the past.
pub fn status_change_time(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32)
}
