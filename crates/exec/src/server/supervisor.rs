//! The sandbox's first process: it adopts orphans, and ends them all when the server ends.

use std::process::Command;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, setsid, wait};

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
    let parent = format!("\nPPid:\t{}\n", getpid().as_raw_nonzero());
    let children = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("status")).ok()?;
        String::from_utf8_lossy(&status).contains(&parent).then_some(pid)
    });
    children.filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() > 0
}
