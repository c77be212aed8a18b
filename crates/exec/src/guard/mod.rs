//! Reverts a command's writes to files that other programs would later run outside the sandbox:
//! git's hooks and config, and the hook settings of coding agents and editors. The guard is only
//! used when the workspace is the user's own folder.
//!
//! Read-only mounts are not enough. A mount cannot protect a file that does not exist yet, git must
//! be able to record a branch in its config, and Landlock cannot protect anything inside a writable
//! folder.

mod baseline;
mod git_config;
mod history;
mod paths;
pub(crate) mod watchdog;

use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use crate::project_scan::ProjectScan;
use crate::{GIT_LOCATION_VARIABLES, Mount, SandboxHost, SandboxLayout};
use baseline::GuardBaseline;
use paths::GuardedPaths;
pub use paths::is_hook_setting;
pub(crate) use paths::{is_settings_folder, shared_git_folder};
use watchdog::Watchdog;

/// After a scan for new repositories, the next is due once this multiple of the scan's duration has
/// passed. That limits scanning to 2% of the time.
const SCAN_INTERVAL_FACTOR: u32 = 50;

/// A write to a guarded file that the guard has reverted.
#[derive(Clone, Debug)]
pub struct RevertedWrite {
    pub path: PathBuf,
    /// A file with the content that was written. `None` for a deletion or a link.
    pub copy: Option<PathBuf>,
}

/// Compares the guarded files before and after commands run, and reverts unsafe changes.
pub(crate) struct HookGuard {
    baseline: GuardBaseline,
    watchdog: Watchdog,
    /// When the current period of running commands began. `None` while the sandbox is idle.
    armed_since: Option<SystemTime>,
    /// The start and end of each period in which commands ran since the last scan for new
    /// repositories.
    unscanned_periods: Vec<(SystemTime, SystemTime)>,
    next_scan: Instant,
    reverted: Vec<RevertedWrite>,
}

impl HookGuard {
    /// Also returns a pipe that the sandbox must hold open while it lives, so that the watchdog can
    /// tell when the sandbox has ended.
    pub fn new(host: &SandboxHost, layout: &SandboxLayout) -> io::Result<(Self, PipeWriter)> {
        let settings = &host.settings;
        let (watchdog, liveness_pipe) = Watchdog::new(settings)?;
        let mut guarded = GuardedPaths::new(settings, layout.root.clone());
        for mount in &layout.mounts {
            match mount {
                Mount::Writable { source, .. } => guarded.writable.push(source.clone()),
                Mount::ReadOnly { target, .. } if host.can_mount_in_workspace() => {
                    guarded.exempt.push(target.clone());
                }
                _ => {}
            }
        }
        let this = Self {
            baseline: GuardBaseline::new(guarded, settings.reverted.clone()),
            watchdog,
            armed_since: None,
            unscanned_periods: Vec::new(),
            next_scan: Instant::now(),
            reverted: Vec::new(),
        };
        Ok((this, liveness_pipe))
    }

    /// Records the guarded files before a command starts. A change that was made while no command
    /// ran is the user's, and is kept.
    pub fn arm(&mut self) -> io::Result<()> {
        if self.armed_since.is_none() {
            let has_changed = self.baseline.refresh();
            self.watchdog.arm(&self.baseline, has_changed)?;
            self.armed_since = Some(SystemTime::now());
        }
        Ok(())
    }

    /// Reverts the unsafe writes made so far. With `is_thorough`, it scans for new repositories
    /// even if no scan is due. With `is_idle`, it then disarms the guard.
    pub fn revert_writes(&mut self, is_idle: bool, is_thorough: bool) {
        if let Some(since) = self.armed_since {
            self.reverted.extend(self.baseline.revert());
            self.unscanned_periods.push((since, SystemTime::now()));
        }
        if !self.unscanned_periods.is_empty() && (is_thorough || Instant::now() >= self.next_scan) {
            let began = Instant::now();
            if self.armed_since.is_none() {
                self.baseline.refresh();
            }
            let periods = std::mem::take(&mut self.unscanned_periods);
            self.reverted.extend(clean_new_folders(&mut self.baseline, &periods));
            self.next_scan = began + began.elapsed() * SCAN_INTERVAL_FACTOR;
        }
        if is_idle && self.armed_since.take().is_some() {
            self.watchdog.disarm();
        }
    }

    /// Whether `path` is guarded, or would be once it exists.
    pub fn covers(&self, path: &Path) -> bool {
        self.baseline.covers(path)
    }

    pub fn take_reverted(&mut self) -> Vec<RevertedWrite> {
        std::mem::take(&mut self.reverted)
    }
}

/// Starts to guard each new repository and settings folder. If a folder was created during one of
/// the `periods`, a command made it, so its hooks and unsafe settings are removed.
fn clean_new_folders(
    baseline: &mut GuardBaseline,
    periods: &[(SystemTime, SystemTime)],
) -> Vec<RevertedWrite> {
    /// How far file timestamps may lag behind the system clock.
    const CLOCK_LAG: Duration = Duration::from_millis(20);
    let mut found = ProjectScan::of(&baseline.guarded.root).settings;
    found.retain(|it| !baseline.guarded.settings.contains(it));
    let is_from_command = |path: &PathBuf| {
        let made = path.symlink_metadata().and_then(|it| it.created().or(it.modified()));
        made.is_ok_and(|made| {
            periods.iter().any(|(from, to)| (*from - CLOCK_LAG..=*to).contains(&made))
        })
    };
    let (from_commands, users): (Vec<_>, Vec<_>) = found.into_iter().partition(is_from_command);
    if !users.is_empty() {
        baseline.guarded.settings.extend(users);
        baseline.refresh();
    }
    if from_commands.is_empty() {
        return Vec::new();
    }
    baseline.guarded.settings.extend(from_commands);
    baseline.revert()
}

/// A git command that runs outside the sandbox. Use it only for subcommands that run no hook or
/// filter.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    GIT_LOCATION_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
    // To fetch a missing object, git would run a program from a config that is not yet reverted.
    git.env("GIT_ALLOW_PROTOCOL", "");
    git.current_dir(folder).args(["-c", "core.fsmonitor=false"]).stdin(Stdio::null());
    git
}
