//! Takes back what a command plants in the user's own folder for other programs to run: git's
//! hooks and config, and the hook settings of coding agents.
//!
//! Mounts alone cannot keep it out. They protect no file that is yet to be made, git must be able
//! to record a branch in its config, and Landlock protects nothing inside a writable folder.

mod baseline;
mod git_config;
mod history;
mod places;
pub(crate) mod watchdog;

use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use crate::survey::Survey;
use crate::{GIT_LOCATION_VARIABLES, Host, Layout, Mount};
use baseline::Baseline;
use places::Places;
pub use places::is_hook_setting;
pub(crate) use places::{is_settings_folder, shared_git_folder};
use watchdog::Watchdog;

/// Looking for new repositories takes at most this share of the time.
const SURVEY_SHARE: u32 = 50;

/// A write that was taken back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reverted {
    pub path: PathBuf,
    /// What was written. `None` for a deletion or a link.
    pub copy: Option<PathBuf>,
}

pub(crate) struct Guard {
    baseline: Baseline,
    watchdog: Watchdog,
    /// Since when commands have been running, if they are.
    armed: Option<SystemTime>,
    /// The earlier times at which they ran, since the last look for new repositories.
    unsurveyed: Vec<(SystemTime, SystemTime)>,
    next_survey: Instant,
    reverted: Vec<Reverted>,
}

impl Guard {
    /// Also returns what the sandbox's processes must hold open as long as they live.
    pub fn new(host: &Host, layout: &Layout) -> io::Result<(Self, PipeWriter)> {
        let settings = &host.settings;
        let (watchdog, sign_of_life) = Watchdog::new(settings)?;
        let mut places = Places::new(settings, layout.root.clone());
        for mount in &layout.mounts {
            match mount {
                Mount::Writable { source, .. } => places.writable.push(source.clone()),
                Mount::ReadOnly { target, .. } if host.can_mount_in_workspace() => {
                    places.exempt.push(target.clone());
                }
                _ => {}
            }
        }
        let this = Self {
            baseline: Baseline::new(places, settings.reverted.clone()),
            watchdog,
            armed: None,
            unsurveyed: Vec::new(),
            next_survey: Instant::now(),
            reverted: Vec::new(),
        };
        Ok((this, sign_of_life))
    }

    /// Call it before a command starts. What changed while none ran is the user's, and stays.
    pub fn arm(&mut self) -> io::Result<()> {
        if self.armed.is_none() {
            let has_changed = self.baseline.adopt();
            self.watchdog.arm(&self.baseline, has_changed)?;
            self.armed = Some(SystemTime::now());
        }
        Ok(())
    }

    /// Takes back what was planted so far.
    pub fn settle(&mut self, is_idle: bool, is_thorough: bool) {
        if let Some(since) = self.armed {
            self.reverted.extend(self.baseline.revert());
            self.unsurveyed.push((since, SystemTime::now()));
        }
        if !self.unsurveyed.is_empty() && (is_thorough || Instant::now() >= self.next_survey) {
            let began = Instant::now();
            if self.armed.is_none() {
                self.baseline.adopt();
            }
            let periods = std::mem::take(&mut self.unsurveyed);
            self.reverted.extend(clean_new_folders(&mut self.baseline, &periods));
            self.next_survey = began + began.elapsed() * SURVEY_SHARE;
        }
        if is_idle && self.armed.take().is_some() {
            self.watchdog.disarm();
        }
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.baseline.covers(path)
    }

    pub fn take_reverted(&mut self) -> Vec<Reverted> {
        std::mem::take(&mut self.reverted)
    }
}

/// Guards each repository or folder of settings that has appeared. One that was made in one of the
/// `periods` is a command's, and loses its hooks and unsafe settings.
fn clean_new_folders(
    baseline: &mut Baseline,
    periods: &[(SystemTime, SystemTime)],
) -> Vec<Reverted> {
    /// A file system's clock lags behind the system's.
    const TICK: Duration = Duration::from_millis(20);
    let mut found = Survey::of(&baseline.places.root).settings;
    found.retain(|it| !baseline.places.settings.contains(it));
    let is_planted = |path: &PathBuf| {
        let made = path.symlink_metadata().and_then(|it| it.created().or(it.modified()));
        made.is_ok_and(|made| periods.iter().any(|(from, to)| (*from - TICK..=*to).contains(&made)))
    };
    let (planted, users): (Vec<_>, Vec<_>) = found.into_iter().partition(is_planted);
    if !users.is_empty() {
        baseline.places.settings.extend(users);
        baseline.adopt();
    }
    if planted.is_empty() {
        return Vec::new();
    }
    baseline.places.settings.extend(planted);
    baseline.revert()
}

/// Git outside the sandbox, for commands that run no hook.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    GIT_LOCATION_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
    // To fetch a missing object, git would run a program from a config that is not yet reverted.
    git.env("GIT_ALLOW_PROTOCOL", "");
    git.current_dir(folder).args(["-c", "core.fsmonitor=false"]).stdin(Stdio::null());
    git
}
