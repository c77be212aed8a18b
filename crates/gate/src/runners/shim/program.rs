//! Finds and runs the real program that a shim shadows.

use std::env::{self, join_paths, split_paths};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::thread;

/// Output beyond this many bytes is passed on but not parsed, so the run counts as incomplete.
const LARGEST_TRANSCRIPT: usize = 256 << 20;
const LONGEST_LINE: u64 = 1 << 20;

/// An environment variable with the process id and name of the last shim that executed its real
/// program. It is used to detect a loop.
const LAST_SHIM: &str = "PROOFMARK_LAST_SHIM";

/// The program that a shim shadows, with the arguments that the shim was given.
pub struct RealProgram {
    path: PathBuf,
    given: Vec<OsString>,
    path_without_shims: OsString,
    call_id: String,
}

/// A finished command's exit status, and its standard output and error as interleaved lines.
pub struct CapturedOutput {
    pub status: u8,
    pub lines: Vec<String>,
}

impl RealProgram {
    pub fn behind(shim: &Path, given: &[OsString]) -> io::Result<Self> {
        let name = shim.file_name().unwrap_or_default();
        let mut folders: Vec<_> = split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let is_ours = |folder: &PathBuf| Some(folder.as_path()) == shim.parent();
        let ours = folders.iter().position(is_ours).unwrap_or(0);
        folders.retain(|folder| !is_ours(folder));
        let later = join_paths(&folders[ours..]).map_err(io::Error::other)?;
        let path = which::which_in(name, Some(later), ".")
            .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
        Ok(Self {
            path,
            given: given.to_vec(),
            path_without_shims: join_paths(folders).map_err(io::Error::other)?,
            call_id: format!("{} {}", process::id(), name.display()),
        })
    }

    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|it| it.to_str()).unwrap_or_default()
    }

    /// Replaces this process with the real program, passing the original arguments.
    pub fn exec(&self) -> io::Result<u8> {
        self.exec_with(&[])
    }

    pub fn exec_with(&self, variables: &[(&str, OsString)]) -> io::Result<u8> {
        let mut command = Command::new(&self.path);
        command.args(&self.given).envs(variables.iter().cloned()).env(LAST_SHIM, &self.call_id);
        // A version manager that searches `PATH` for the system's program finds our shim again.
        // Remove the shims from `PATH` to break that loop.
        if env::var(LAST_SHIM).is_ok_and(|last| last == self.call_id) {
            command.env("PATH", &self.path_without_shims);
        }
        Err(command.exec())
    }

    /// A command that runs the real program as a test runner. Runners that it starts in turn do not
    /// report results.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env("PATH", &self.path_without_shims).env("PROOFMARK_INSIDE_RUNNER", "1");
        command
    }

    /// Runs the real program with `arguments`, such as `--version`. Returns its standard output if
    /// it succeeds.
    pub fn query_output(&self, arguments: &[String]) -> io::Result<Option<String>> {
        let answer = self.command().args(arguments).stdin(Stdio::null()).output()?;
        Ok(answer.status.success().then(|| String::from_utf8_lossy(&answer.stdout).into_owned()))
    }

    /// The first word that starts with a digit in the program's output for `arguments`, or
    /// "unknown".
    pub fn version(&self, arguments: &[String]) -> io::Result<String> {
        let answer = self.query_output(arguments)?.unwrap_or_default();
        let from_number = answer.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        Ok(from_number.split_whitespace().next().unwrap_or("unknown").to_owned())
    }
}

impl CapturedOutput {
    /// Runs `command`, and passes each line of its output to `show` as it arrives.
    pub fn of(
        mut command: Command,
        mut show: impl FnMut(&str) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (reader, mut writer) = io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer.try_clone()?).spawn()?;
        drop(command);
        // A background process that a test leaves behind keeps the pipe open. So a random marker is
        // written to the pipe when the command exits, and reading stops there.
        let end = format!("\0{:032x}\n", fastrand::u128(..));
        let mark = end.clone();
        let waiter = thread::spawn(move || {
            let status = child.wait();
            writer.write_all(mark.as_bytes()).and(status)
        });
        let (mut reader, mut bytes) = (BufReader::new(reader), Vec::new());
        let (mut lines, mut size) = (Vec::new(), 0);
        while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
            if bytes.ends_with(end.as_bytes()) {
                break;
            }
            let line = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
            show(&line)?;
            size += line.len() + size_of::<String>();
            lines.extend((size <= LARGEST_TRANSCRIPT).then_some(line));
            bytes.clear();
        }
        let status = waiter.join().map_err(|_| io::Error::other("lost track of the runner"))??;
        let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        Ok(Self { status: status as u8, lines })
    }
}
