//! Reverts unsafe writes if Proofmark is killed before the guard can do so.
//!
//! A shell outside the sandbox reads from a pipe that Proofmark and the sandbox both hold open. The
//! baseline is stored in a file that is named `armed` while commands run, and `idle` otherwise. If
//! the pipe closes while `armed` exists, the shell starts Proofmark's binary to revert the writes.

use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::baseline::GuardBaseline;
use crate::{SERVE_ARGUMENT, SandboxSettings};

/// The argument after [`SERVE_ARGUMENT`] that selects [`revert`].
pub const SUBCOMMAND: &str = "revert";

const SCRIPT: &str =
    r#"while read -r _; do :; done; [ -e "$3" ] && exec "$0" "$@"; rm -r "${3%/*}""#;

/// Owns the waiting shell, and kills it when dropped.
pub struct Watchdog {
    program: PathBuf,
    parent: PathBuf,
    pipe: PipeReader,
    _liveness_pipe: PipeWriter,
    /// The shell and the folder with the baseline's file. Both are created when the first command
    /// starts.
    started: Option<(Child, TempDir)>,
}

impl Watchdog {
    /// Also returns the pipe's write end, which the sandbox must hold open.
    pub fn new(settings: &SandboxSettings) -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        let (program, parent) = (settings.program.clone(), settings.reverted.clone());
        Ok((
            Self { program, parent, pipe, _liveness_pipe: writer.try_clone()?, started: None },
            writer,
        ))
    }

    pub fn arm(&mut self, baseline: &GuardBaseline, has_changed: bool) -> io::Result<()> {
        let is_first = self.started.is_none();
        let (_, folder) = match &mut self.started {
            Some(started) => started,
            none => none.insert(start(&self.program, &self.parent, &self.pipe)?),
        };
        let idle = folder.path().join("idle");
        if is_first || has_changed {
            fs::write(&idle, serde_json::to_vec(baseline)?)?;
        }
        fs::rename(idle, folder.path().join("armed"))
    }

    pub fn disarm(&self) {
        for (_, folder) in self.started.iter() {
            let _ = fs::rename(folder.path().join("armed"), folder.path().join("idle"));
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.started
            .iter_mut()
            .for_each(|(shell, _)| drop(shell.kill().and_then(|()| shell.wait())));
    }
}

fn start(program: &Path, parent: &Path, pipe: &PipeReader) -> io::Result<(Child, TempDir)> {
    fs::create_dir_all(parent)?;
    let folder = tempfile::tempdir_in(parent)?;
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", SCRIPT])
        .arg(program)
        .args([SERVE_ARGUMENT, SUBCOMMAND])
        .arg(folder.path().join("armed"));
    shell.stdin(pipe.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((shell.current_dir("/").process_group(0).spawn()?, folder))
}

/// Reverts to the baseline in the file that the first of `arguments` names. The shell calls this.
pub fn revert(arguments: &[OsString]) -> io::Result<()> {
    let file = Path::new(arguments.first().ok_or(io::ErrorKind::InvalidInput)?);
    let mut baseline: GuardBaseline = serde_json::from_slice(&fs::read(file)?)?;
    baseline.revert();
    // The file's ctime is the time of the rename to `armed`, and so the time when the commands
    // started.
    let armed_since =
        SystemTime::UNIX_EPOCH + Duration::from_secs(fs::metadata(file)?.ctime().unsigned_abs());
    super::clean_new_folders(&mut baseline, &[(armed_since, SystemTime::now())]);
    fs::remove_dir_all(file.with_file_name(""))
}
