//! Runs the `git` program.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

use bstr::ByteSlice;
use proofmark_exec::GIT_LOCATION_VARIABLES;

use crate::{Error, Result, TreeId};

/// What `git --version` prints.
pub fn version() -> Result<String> {
    Git::at(Path::new("/")).args(["--version"]).line()
}

/// A builder for one git command. The methods that return a `Result` run it.
pub(crate) struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Git {
    /// A git command in `folder`, with the user's config.
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.current_dir(folder).env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: None }
    }

    /// Runs git in its own process group, so that Ctrl-C cannot stop it half-way through a change.
    pub fn uninterrupted(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Forbids every transport. Git would otherwise fetch a missing object of a partial clone, with
    /// whichever program the repository's config names.
    pub fn without_network(self) -> Self {
        self.env("GIT_ALLOW_PROTOCOL", "")
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.command.args(args);
        self
    }

    pub fn config(self, settings: &[impl AsRef<str>]) -> Self {
        self.args(settings.iter().flat_map(|setting| ["-c", setting.as_ref()]))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Removes environment variables.
    pub fn env_remove(mut self, names: &[&str]) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    pub fn stdin(mut self, file: impl Into<Stdio>) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self.stdin(Stdio::piped())
    }

    /// Sends NUL-terminated paths on standard input, for commands given `-z --stdin`.
    pub fn input_paths<T: AsRef<Path>>(self, paths: impl IntoIterator<Item = T>) -> Self {
        let ended = |path: T| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(ended).collect::<Vec<u8>>())
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.accepting(&[0])
    }

    /// Returns standard output, and accepts exit code 1, by which some commands say that they found
    /// nothing.
    pub fn found(self) -> Result<Vec<u8>> {
        self.accepting(&[0, 1])
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn line(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into_owned())
    }

    /// Returns the trimmed output, or `None` if it is empty. Accepts exit code 1.
    pub fn optional_line(self) -> Result<Option<String>> {
        let line = self.found()?.trim_end().to_str_lossy().into_owned();
        Ok(Some(line).filter(|line| !line.is_empty()))
    }

    pub fn tree(self) -> Result<TreeId> {
        self.line().map(TreeId)
    }

    /// Returns the NUL-separated paths that a command given `-z` prints.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.bytes()?).map(path).collect())
    }

    fn accepting(mut self, codes: &[i32]) -> Result<Vec<u8>> {
        let output = self.output().map_err(Error::NoGit)?;
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(output.stdout);
        }
        let mut words = self.command.get_args().map(OsStr::to_string_lossy);
        let command = words.find(|word| !word.starts_with('-') && !word.contains('='));
        let message = match output.stderr.trim() {
            [] => output.status.to_string(),
            text => text.to_str_lossy().replace("fatal: ", "").replace("error: ", ""),
        };
        if let Some(program) = missing_filter(&message) {
            return Err(Error::NoFilter(program.into()));
        }
        // Git names each file that it could not write, but not the cause.
        let message = match message.lines().next() {
            Some(first) if first.starts_with("unable to write file") => {
                format!("{first}; the disk may be full")
            }
            _ => message,
        };
        Err(Error::Git { command: command.unwrap_or_default().into_owned(), message })
    }

    fn output(&mut self) -> std::io::Result<Output> {
        let mut child = self.command.spawn()?;
        thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &self.input) {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output()
        })
    }
}

/// The name of the missing program, if `message` says that the shell could not find a git filter.
fn missing_filter(message: &str) -> Option<&str> {
    let ends = [": command not found", ": not found"];
    let mut lines =
        message.lines().filter_map(|line| ends.iter().find_map(|end| line.strip_suffix(end)));
    lines.next()?.rsplit(": ").next()
}

/// Splits the output of a command that was given `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Quotes `text` as one word of a shell command.
pub(crate) fn quoted(text: impl AsRef<OsStr>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().replace('\'', r"'\''"))
}
