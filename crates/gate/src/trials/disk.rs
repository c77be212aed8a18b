//! A failure for want of disk space says nothing about a tree. On the base it would excuse a
//! regression, and in `red` it would pass for proof.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use proofmark_repo::{Workspace, speaks_of_full_disk};

use crate::verdict::Comparison;
use crate::{Error, Evidence, Execution, Result, Scenario, Trial};

/// With less room than this, any failure may be the disk's.
const FULL: u64 = 1 << 20;

/// With more, a complaint is about something else, such as a test that writes to `/dev/full`.
/// A tool that has run out of room often deletes what it wrote.
const ROOMY: u64 = 1 << 30;

/// With less at any moment, an old failure may be the disk's though it does not say so. A fast
/// disk takes longer than [`GLANCES`] to fill this much.
const TIGHT: u64 = 128 << 20;
const GLANCES: Duration = Duration::from_millis(25);

/// Does `work`. Also returns the least room that there was meanwhile, and where.
pub fn watching<T>(workspace: &Workspace, work: impl FnOnce() -> T) -> (T, Option<(u64, PathBuf)>) {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut least = workspace.fullest_disk();
            while ended.recv_timeout(GLANCES) == Err(RecvTimeoutError::Timeout) {
                least = least.into_iter().chain(workspace.fullest_disk()).min();
            }
            least
        });
        let done = work();
        drop(working);
        (done, watcher.join().unwrap_or_default())
    })
}

/// A test may fail for want of room, say nothing, and clean up after itself.
pub fn refuse_to_excuse(evidence: &Evidence) -> Result<()> {
    for check in Comparison::all(evidence).filter(|it| it.old_failures().is_some()) {
        let runs = evidence.executions.iter().filter(|it| it.step == check.step());
        if let Some((..TIGHT, folder)) = runs.filter_map(|it| it.observed.least_free.clone()).min()
        {
            return Err(Error::DiskFull { command: check.check.command.clone(), folder });
        }
    }
    Ok(())
}

pub fn refuse_if_full(workspace: &Workspace, execution: &Execution) -> Result<()> {
    let Execution { trial, command, exit, report, log, .. } = execution;
    if exit.success() && report.as_ref().is_none_or(|it| it.counts().failed == 0) {
        return Ok(());
    }
    let messages = report.iter().flat_map(|it| it.tests.values()).map(|it| it.message.as_str());
    refuse_to_blame(workspace, *trial, command, messages.chain([log.as_str()]))
}

/// For a `command` that has failed, with all that it said.
pub fn refuse_to_blame<'a>(
    workspace: &Workspace,
    trial: Scenario,
    command: &str,
    output: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    // The candidate had room for the same tests, so in `red` they only act a full disk out.
    let complains = || trial != Trial::Red && output.into_iter().any(speaks_of_full_disk);
    let Some((free, folder)) = workspace.fullest_disk() else { return Ok(()) };
    if free < FULL || free < ROOMY && complains() {
        return Err(Error::DiskFull { command: command.into(), folder });
    }
    Ok(())
}
