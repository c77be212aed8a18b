//! Runs the arm's command and then kills the processes that it started, without touching those of
//! the other harness.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use proofmark_exec::{Cancel, Exit};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::error::PathContext;
use crate::{Result, program};

/// Runs `command` until it ends, `limit` has passed, or the file `stop` exists. Then kills every
/// process that it started.
pub fn wait_then_kill_all(
    command: &mut Command,
    limit: Duration,
    stop: &Path,
) -> Result<(Exit, Duration)> {
    // As a subreaper, this process inherits orphaned daemons, so it can find and kill them.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).at("prctl")?;
    let (started, mut solver) = (Instant::now(), command.spawn().at("proofmark")?);
    let (group, mut is_out_of_time) = (Pid::from_child(&solver), false);
    let exit = program::wait(&mut solver, &Cancel::default(), || {
        if started.elapsed() >= limit || stop.exists() {
            is_out_of_time = true;
            let _ = process::kill_process_group(group, Signal::KILL);
        }
    })?;
    let duration = started.elapsed();
    loop {
        children().for_each(|child| _ = process::kill_process(child, Signal::KILL));
        if process::wait(WaitOptions::empty()).is_err() {
            break;
        }
    }
    Ok((if is_out_of_time { Exit::TimedOut } else { exit }, duration))
}

fn children() -> impl Iterator<Item = Pid> {
    let own = std::process::id().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The process name, in parentheses, may contain any character. The state and the parent's
        // id follow it.
        let stat = String::from_utf8_lossy(&stat);
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == own).then_some(pid)
    })
}
