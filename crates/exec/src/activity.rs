//! Tracks when a sandbox's processes may be writing. A change to the user's folder at any other
//! time was made by the user.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use crate::RevertedWrite;
use crate::guard::HookGuard;

/// A shared record of one sandbox's busy periods. It also runs the guard around each request.
#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<ActivityState>>);

#[derive(Default)]
struct ActivityState {
    /// How many requests that may write are in progress.
    requests: usize,
    /// Whether a process has outlived its command.
    has_orphans: bool,
    /// The start and end of each busy period. The last has no end while the sandbox is still busy.
    periods: Vec<(SystemTime, Option<SystemTime>)>,
    guard: Option<HookGuard>,
}

/// A request in progress that may write. Dropping it makes the guard revert the request's unsafe
/// writes.
pub(crate) struct ActiveRequest {
    activity: Activity,
    has_orphans: Option<bool>,
}

impl Activity {
    pub fn guarded_by(guard: Option<HookGuard>) -> Self {
        Self(Arc::new(Mutex::new(ActivityState { guard, ..ActivityState::default() })))
    }

    /// Arms the guard, and counts the sandbox as busy until the result is dropped.
    pub fn begin(&self) -> io::Result<ActiveRequest> {
        let mut state = self.state();
        state.guard.iter_mut().try_for_each(HookGuard::arm)?;
        if state.is_idle() {
            state.periods.push((file_time_now(), None));
        }
        state.requests += 1;
        Ok(ActiveRequest { activity: self.clone(), has_orphans: None })
    }

    pub fn is_idle(&self) -> bool {
        self.state().is_idle()
    }

    pub fn was_busy_at(&self, moment: SystemTime) -> bool {
        let contains =
            |(start, end): &(_, Option<_>)| *start <= moment && end.is_none_or(|end| moment <= end);
        self.state().periods.iter().any(contains)
    }

    pub fn guards(&self, path: &Path) -> bool {
        self.state().guard.as_ref().is_some_and(|guard| guard.covers(path))
    }

    pub fn take_reverted(&self, is_thorough: bool) -> Vec<RevertedWrite> {
        let mut state = self.state();
        let is_idle = state.is_idle();
        let Some(guard) = &mut state.guard else { return Vec::new() };
        if is_thorough {
            guard.revert_writes(is_idle, true);
        }
        guard.take_reverted()
    }

    /// Runs the guard one last time. Call this once every process of the sandbox has ended.
    pub fn end(&self) {
        let guard = self.state().guard.take();
        guard.into_iter().for_each(|mut guard| guard.revert_writes(true, true));
    }

    fn state(&self) -> MutexGuard<'_, ActivityState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ActivityState {
    fn is_idle(&self) -> bool {
        self.requests == 0 && !self.has_orphans
    }
}

impl ActiveRequest {
    pub fn set_has_orphans(&mut self, has_orphans: bool) {
        self.has_orphans = Some(has_orphans);
    }
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        let mut state = self.activity.state();
        state.requests -= 1;
        state.has_orphans = self.has_orphans.unwrap_or(state.has_orphans);
        let is_idle = state.is_idle();
        state.guard.iter_mut().for_each(|guard| guard.revert_writes(is_idle, false));
        if let Some((_, end)) = state.periods.last_mut().filter(|_| is_idle) {
            *end = Some(SystemTime::now());
        }
    }
}

/// The current time on the clock that timestamps files, which lags a few milliseconds behind the
/// system clock.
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
