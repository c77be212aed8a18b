//! The sandbox's first process: it adopts orphans, and ends them all when the server ends.

use std::process::Command;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, kill_process, setsid, wait};

use super::SERVE_ARGUMENT;

pub fn supervise(role: &str) -> io::Result<()> {
    // With no controlling terminal, a command that wants one fails at once.
    setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let server = Command::new(env::current_exe()?).args([SERVE_ARGUMENT, role]).spawn()?;
    while wait(WaitOptions::empty())?.is_none_or(|(pid, _)| pid != Pid::from_child(&server)) {}
    // Each death hands us that process's children, so go on until none is left.
    while kill_children() {
        wait(WaitOptions::empty())?;
    }
    Ok(())
}

/// Says whether there were any.
fn kill_children() -> bool {
    children(getpid(), 0).filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() > 0
}

/// For the server to ask: whether its supervisor has adopted a process. `latest` is one that
/// started a moment ago.
pub fn has_orphans(latest: Pid) -> bool {
    let own = getpid().as_raw_pid();
    // Until the ids wrap around, every process of the sandbox has a higher one than the server.
    let above = if latest.as_raw_pid() > own { own } else { 0 };
    getppid().is_none_or(|supervisor| children(supervisor, above).any(|pid| pid != getpid()))
}

/// Those whose id is `above` the given one.
fn children(parent: Pid, above: i32) -> impl Iterator<Item = Pid> {
    let line = format!("\nPPid:\t{}\n", parent.as_raw_nonzero());
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let id = entry.file_name().to_str()?.parse().ok().filter(|id| *id > above)?;
        let status = fs::read(entry.path().join("status")).ok()?;
        String::from_utf8_lossy(&status).contains(&line).then(|| Pid::from_raw(id))?
    })
}
