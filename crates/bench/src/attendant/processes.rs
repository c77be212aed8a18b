//! The duties of a first process: to reap orphans, and to leave nobody running.

use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::Exit;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use crate::program::POLL;

/// Returns once `solver` has ended or run out of time, and every other process is dead.
pub fn outlast(solver: &Child, limit: Duration) -> Exit {
    let deadline = Instant::now() + limit;
    let exit = loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == Pid::from_child(solver) => {
                let signal = Exit::Signal(status.terminating_signal().unwrap_or(0));
                break status.exit_status().map_or(signal, Exit::Code);
            }
            _ if Instant::now() >= deadline => break Exit::TimedOut,
            Ok(Some(_orphan)) => {}
            _ => thread::sleep(POLL),
        }
    };
    // To the kernel, group 1 means every process but the caller.
    let _ = kill_process_group(Pid::INIT, Signal::KILL);
    while wait(WaitOptions::empty()).is_ok() {}
    exit
}
