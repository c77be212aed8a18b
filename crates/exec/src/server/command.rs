//! Runs one shell command and streams its output.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::supervisor;
use crate::Exit;
use crate::protocol::{self, ServerReply, ServerSetup};

static SHELL: LazyLock<PathBuf> =
    LazyLock::new(|| which::which("bash").unwrap_or_else(|_| "/bin/sh".into()));

/// Runs `command` in a new process group, and sends its output and exit status to `client`. The
/// group is killed if the client shuts down its side of the connection first.
pub fn run(
    command: &str,
    env: Vec<(OsString, OsString)>,
    piped: bool,
    setup: &ServerSetup,
    client: &UnixStream,
) -> io::Result<()> {
    let (mut output, writer) = io::pipe()?;
    let next_descriptor =
        || protocol::accept(client)?.ok_or(io::Error::from(io::ErrorKind::BrokenPipe));
    let (stdin, stdout): (Stdio, Stdio) = match piped {
        true => (next_descriptor()?, next_descriptor()?),
        false => (Stdio::null(), writer.try_clone()?.into()),
    };
    let mut child = Command::new(&*SHELL)
        .args(["-c", command])
        .envs(env)
        .current_dir(&setup.cwd)
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(writer)
        .spawn()?;
    let group = Pid::from_child(&child);

    // A background process may hold the output pipe open, so a second pipe signals that the shell
    // has exited.
    let (ended, running) = io::pipe()?;
    let waiter = thread::spawn(move || {
        let _running = running;
        child.wait()
    });
    let finished = Arc::new(OnceLock::new());
    let (stop_request, over) = (client.try_clone()?, Arc::clone(&finished));
    let stopper = thread::spawn(move || {
        let _ = (&stop_request).read(&mut [0]);
        if over.get().is_none() {
            terminate(group);
        }
    });

    let forwarded = forward(&mut output, &ended, client);
    let status = waiter.join().map_err(|_| io::Error::other("lost track of the command"))??;
    finished.get_or_init(|| ());
    client.shutdown(std::net::Shutdown::Read)?;
    let _ = stopper.join();
    forwarded?;
    let exit = status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
    let has_orphans = setup.reports_orphans && supervisor::has_orphans(group);
    protocol::send(client, &ServerReply::Exited { exit, has_orphans })?;
    // Keep draining the output, so that a server left in the background does not die of SIGPIPE.
    io::copy(&mut output, &mut io::sink()).map(drop)
}

/// Sends the command's output to the client until the `ended` pipe closes.
fn forward(output: &mut PipeReader, ended: &PipeReader, client: &UnixStream) -> io::Result<()> {
    loop {
        let mut ready = [PollFd::new(ended, PollFlags::IN), PollFd::new(output, PollFlags::IN)];
        retry_on_intr(|| poll(&mut ready, None))?;
        let last = !ready[0].revents().is_empty();
        let mut chunk = vec![0; ioctl_fionread(&*output)? as usize];
        output.read_exact(&mut chunk)?;
        protocol::send_data(client, &chunk)?;
        if last || chunk.is_empty() {
            return Ok(());
        }
    }
}

/// Sends SIGTERM to the group, and SIGKILL if it is still there after a second.
fn terminate(group: Pid) {
    let _ = kill_process_group(group, Signal::TERM);
    for _ in 0..100 {
        if test_kill_process_group(group).is_err() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    let _ = kill_process_group(group, Signal::KILL);
}
