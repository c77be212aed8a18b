//! The sandbox's first process. It starts the server, adopts orphaned processes, and kills them all
//! when the server exits.

use std::process::Command;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, kill_process, setsid, wait};

use super::SERVE_ARGUMENT;

pub fn supervise(role: &str) -> io::Result<()> {
    // A new session has no controlling terminal, so a command that wants one fails instead of
    // waiting.
    setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let server = Command::new(env::current_exe()?).args([SERVE_ARGUMENT, role]).spawn()?;
    while wait(WaitOptions::empty())?.is_none_or(|(pid, _)| pid != Pid::from_child(&server)) {}
    // The children of each killed process are reparented to this one, so repeat until none is left.
    while kill_children() {
        wait(WaitOptions::empty())?;
    }
    Ok(())
}

/// Kills this process's children. Returns whether there were any.
fn kill_children() -> bool {
    children(getpid(), 0).filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() > 0
}

/// Whether the supervisor has adopted a process that outlived its command. The server calls this,
/// with `latest` the id of a process that started recently.
pub fn has_orphans(latest: Pid) -> bool {
    let own = getpid().as_raw_pid();
    // Until process ids wrap around, every command has a higher id than the server, so lower ids
    // need not be read.
    let above = if latest.as_raw_pid() > own { own } else { 0 };
    getppid().is_none_or(|supervisor| children(supervisor, above).any(|pid| pid != getpid()))
}

/// The children of `parent` whose id is greater than `above`.
fn children(parent: Pid, above: i32) -> impl Iterator<Item = Pid> {
    let line = format!("\nPPid:\t{}\n", parent.as_raw_nonzero());
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let id = entry.file_name().to_str()?.parse().ok().filter(|id| *id > above)?;
        let status = fs::read(entry.path().join("status")).ok()?;
        String::from_utf8_lossy(&status).contains(&line).then(|| Pid::from_raw(id))?
    })
}
