//! Takes back what a command planted if Proofmark is killed before it can.
//!
//! A shell outside the sandbox waits on a pipe that Proofmark and the sandbox both hold. If the
//! baseline's file is still marked as armed when the pipe closes, it has our program revert.

use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::baseline::Baseline;
use crate::{SERVE_ARGUMENT, Settings};

/// Follows [`SERVE_ARGUMENT`].
pub const ROLE: &str = "revert";

const SCRIPT: &str =
    r#"while read -r _; do :; done; [ -e "$3" ] && exec "$0" "$@"; rm -r "${3%/*}""#;

pub struct Watchdog {
    program: PathBuf,
    parent: PathBuf,
    pipe: PipeReader,
    _sign_of_life: PipeWriter,
    /// Started with the first command.
    started: Option<(Child, TempDir)>,
}

impl Watchdog {
    /// Also returns the end of the pipe for the sandbox.
    pub fn new(settings: &Settings) -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        let (program, parent) = (settings.program.clone(), settings.reverted.clone());
        Ok((
            Self { program, parent, pipe, _sign_of_life: writer.try_clone()?, started: None },
            writer,
        ))
    }

    pub fn arm(&mut self, baseline: &Baseline, has_changed: bool) -> io::Result<()> {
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
        .args([SERVE_ARGUMENT, ROLE])
        .arg(folder.path().join("armed"));
    shell.stdin(pipe.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((shell.current_dir("/").process_group(0).spawn()?, folder))
}

/// Carries out the `arguments` that the shell puts after [`ROLE`].
pub fn revert(arguments: &[OsString]) -> io::Result<()> {
    let file = Path::new(arguments.first().ok_or(io::ErrorKind::InvalidInput)?);
    let mut baseline: Baseline = serde_json::from_slice(&fs::read(file)?)?;
    baseline.revert();
    // The rename that armed it was the file's last change.
    let armed =
        SystemTime::UNIX_EPOCH + Duration::from_secs(fs::metadata(file)?.ctime().unsigned_abs());
    super::clean_new_folders(&mut baseline, &[(armed, SystemTime::now())]);
    fs::remove_dir_all(file.with_file_name(""))
}
