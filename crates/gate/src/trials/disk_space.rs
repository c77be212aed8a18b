//! Refuses to give a verdict when a failure may have been caused by a full disk.
//!
//! Such a failure says nothing about a tree. On the base it would excuse a regression, and in `red`
//! it would count as proof.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use proofmark_repo::{Workspace, mentions_full_disk};

use crate::verdict::CheckComparison;
use crate::{Error, Evidence, Execution, ExecutionPurpose, Result, Trial};

/// With fewer free bytes than this, any failure is blamed on the disk.
const FULL_BYTES: u64 = 1 << 20;

/// With more free bytes than this, a "disk full" message is about something else, such as a test
/// that writes to `/dev/full`. The limit is high because a tool that runs out of space often
/// deletes what it wrote.
const PLENTY_BYTES: u64 = 1 << 30;

/// If free space ever falls below this, a pre-existing failure is not excused, even if it does not
/// mention the disk. Even a fast disk needs longer than [`POLL_INTERVAL`] to fill this much.
const LOW_BYTES: u64 = 128 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Runs `work` while polling free disk space. Also returns the lowest number of free bytes, and a
/// folder on that disk.
pub fn track_free_space<T>(
    workspace: &Workspace,
    work: impl FnOnce() -> T,
) -> (T, Option<(u64, PathBuf)>) {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut least = workspace.fullest_disk();
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                least = least.into_iter().chain(workspace.fullest_disk()).min();
            }
            least
        });
        let done = work();
        drop(working);
        (done, watcher.join().unwrap_or_default())
    })
}

/// Fails if a check has pre-existing failures and the disk was nearly full while it ran. A test can
/// fail for lack of space without saying so, and then delete its files.
pub fn ensure_space_for_old_failures(evidence: &Evidence) -> Result<()> {
    for check in CheckComparison::all(evidence).filter(|it| it.old_failures().is_some()) {
        let runs = evidence.executions.iter().filter(|it| it.step == check.step());
        if let Some((..LOW_BYTES, folder)) =
            runs.filter_map(|it| it.observed.least_free.clone()).min()
        {
            return Err(Error::DiskFull { command: check.check.command.clone(), folder });
        }
    }
    Ok(())
}

pub fn ensure_not_full(workspace: &Workspace, execution: &Execution) -> Result<()> {
    let Execution { trial, command, exit, report, log, .. } = execution;
    if exit.success() && report.as_ref().is_none_or(|it| it.counts().failed == 0) {
        return Ok(());
    }
    let messages = report.iter().flat_map(|it| it.tests.values()).map(|it| it.message.as_str());
    ensure_failure_is_not_the_disks(workspace, *trial, command, messages.chain([log.as_str()]))
}

/// Fails if a full disk may be why `command` failed, judging by free space and by its `output`.
pub fn ensure_failure_is_not_the_disks<'a>(
    workspace: &Workspace,
    trial: ExecutionPurpose,
    command: &str,
    output: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    // The same tests had enough space on the candidate, so a "disk full" message in `red` comes
    // from a test that simulates one.
    let complains = || trial != Trial::Red && output.into_iter().any(mentions_full_disk);
    let Some((free, folder)) = workspace.fullest_disk() else { return Ok(()) };
    if free < FULL_BYTES || free < PLENTY_BYTES && complains() {
        return Err(Error::DiskFull { command: command.into(), folder });
    }
    Ok(())
}
