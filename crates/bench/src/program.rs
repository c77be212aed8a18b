//! Runs the external programs that the harness relies on. Arguments are passed directly, with no
//! shell.

use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use proofmark_exec::{Cancel, Exit, GIT_LOCATION_VARIABLES};

use crate::error::PathContext;
use crate::{Error, Result};

pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A command in its own process group. Ctrl-C does not reach it, so the harness decides what an
/// interruption stops.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).process_group(0);
    for name in GIT_LOCATION_VARIABLES {
        command.env_remove(name);
    }
    command
}

pub fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    text(command("git").current_dir(folder).env("LC_ALL", "C").args(arguments))
}

/// Marks a repository as safe for git even if another user owns its files, as the grader also does.
pub fn trust(repository: &Path) -> Result<()> {
    let arguments =
        ["config", "--global", "--add", "safe.directory", &repository.to_string_lossy()];
    git(Path::new("/"), &arguments).map(drop)
}

/// Runs a command and returns its stdout. If it fails, the error holds the last line of its stderr.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().at(command.get_program())?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let program = Path::new(command.get_program()).file_name();
    let verb = command.get_args().next().filter(|it| !it.as_encoded_bytes().starts_with(b"-"));
    let name: Vec<_> = program.into_iter().chain(verb).map(OsStr::to_string_lossy).collect();
    let why = last_line(&output.stderr).unwrap_or(output.status.to_string());
    Err(Error::failed(format!("{} failed: {why}", name.join(" "))))
}

pub fn text(command: &mut Command) -> Result<String> {
    Ok(output(command)?.trim().to_str_lossy().into_owned())
}

/// Picks the line to show from a failed container's output: Proofmark's own `Error:` line, or else
/// the last line.
pub fn error_message(output: &[u8]) -> Option<String> {
    let own = output.lines().find_map(|line| line.strip_prefix(b"Error: "));
    own.map(|it| it.to_str_lossy().into()).or(last_line(output))
}

/// The last line of a program's output that is neither empty nor a usage hint.
pub fn last_line(output: &[u8]) -> Option<String> {
    // Docker ends every error message by pointing to its help.
    let is_help = |line: &[u8]| line.starts_with(b"Usage:") || line.contains_str("--help'");
    let says_something = |line: &&[u8]| !line.is_empty() && !is_help(line);
    output.lines().map(|it| it.trim()).rfind(says_something).map(|it| it.to_str_lossy().into())
}

/// Waits for a child that was made with [`command`], and calls `meanwhile` at each poll. If the
/// wait is cancelled or this process is killed, a watchdog shell ends the child's whole process
/// group.
pub fn wait(child: &mut Child, cancel: &Cancel, mut meanwhile: impl FnMut()) -> Result<Exit> {
    let mut watchdog = command("sh");
    watchdog.args(["-c", r#"read -r _; kill -TERM "-$0""#, &child.id().to_string()]);
    let mut watchdog = watchdog.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().at("sh")?;
    while !cancel.is_cancelled() {
        if let Some(status) = child.try_wait().at("a child process")? {
            watchdog.kill().and_then(|()| watchdog.wait()).at("sh")?;
            return Ok(status
                .code()
                .map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code));
        }
        meanwhile();
        thread::sleep(POLL_INTERVAL);
    }
    // Waiting closes the watchdog's stdin, which makes it signal the child's process group.
    watchdog.wait().and_then(|_| child.wait()).at("a child process")?;
    Err(Error::Interrupted)
}
