//! Recognises the errors that a full or unwritable disk causes.
//!
//! Any step of any command can meet one, and the remedy is the same wherever it happened.

use std::env::JoinPathsError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use proofmark_agent as agent;
use proofmark_exec as exec;
use proofmark_gate as gate;
use proofmark_repo as repo;
use proofmark_solve as solve;

use crate::paths;

/// A problem with the disk that Proofmark's files are on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StorageFault {
    DiskFull,
    /// The state or cache folder cannot be written, or its path cannot go into `PATH`.
    UnusableFolder,
}

impl StorageFault {
    pub(super) fn remedy(self) -> &'static str {
        match self {
            Self::DiskFull => {
                "Free some space; `proofmark clean` deletes this repository's pooled checkouts. \
                 XDG_STATE_HOME and XDG_CACHE_HOME can move Proofmark's files to another disk."
            }
            Self::UnusableFolder => {
                "Set XDG_STATE_HOME and XDG_CACHE_HOME to folders that you can write to, with no \
                 `:` in their paths."
            }
        }
    }

    pub fn in_io(path: &Path, error: &io::Error) -> Option<Self> {
        let is_unusable = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => return Some(Self::DiskFull),
            ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => true,
            _ => error.get_ref().is_some_and(|cause| cause.is::<JoinPathsError>()),
        };
        let is_ours = own_folders().any(|folder| path.starts_with(folder));
        (is_unusable && is_ours).then_some(Self::UnusableFolder)
    }

    /// Git and the sandbox are other processes, so their errors reach us only as text.
    pub fn in_program_output(output: &str) -> Option<Self> {
        if repo::mentions_full_disk(output) {
            return Some(Self::DiskFull);
        }
        let is_refused =
            ["Read-only file system", "Permission denied"].iter().any(|it| output.contains(it));
        let is_ours = own_folders().any(|folder| output.contains(&*folder.to_string_lossy()));
        (is_refused && is_ours).then_some(Self::UnusableFolder)
    }

    pub fn in_sandbox(error: &exec::Error) -> Option<Self> {
        match error {
            exec::Error::Start(output) | exec::Error::Request(output) => {
                Self::in_program_output(output)
            }
            exec::Error::Lost(error) => Self::in_io(Path::new(""), error),
            _ => None,
        }
    }

    pub fn in_repo(error: &repo::Error) -> Option<Self> {
        match error {
            repo::Error::File { path, source } => Self::in_io(path, source),
            repo::Error::Git { message, .. } | repo::Error::DoesNotApply(message) => {
                Self::in_program_output(message)
            }
            repo::Error::HalfDelivered { cause, .. } => Self::in_repo(cause),
            repo::Error::Sandbox(error) => Self::in_sandbox(error),
            _ => None,
        }
    }

    pub fn in_gate(error: &gate::Error) -> Option<Self> {
        match error {
            gate::Error::DiskFull { .. } => Some(Self::DiskFull),
            gate::Error::File { path, source } => Self::in_io(path, source),
            gate::Error::Repository(error) => Self::in_repo(error),
            gate::Error::Sandbox(error) => Self::in_sandbox(error),
            _ => None,
        }
    }

    pub(super) fn in_agent(error: &agent::Error) -> Option<Self> {
        match error {
            agent::Error::Log { path, source } => Self::in_io(path, source),
            agent::Error::Sandbox(error) => Self::in_sandbox(error),
            _ => None,
        }
    }

    pub(super) fn in_solve(error: &solve::Error) -> Option<Self> {
        match error {
            solve::Error::File { path, source } => Self::in_io(path, source),
            solve::Error::Agent(error) => Self::in_agent(error),
            solve::Error::Gate(error) => Self::in_gate(error),
            solve::Error::Repository(error) => Self::in_repo(error),
            _ => None,
        }
    }
}

fn own_folders() -> impl Iterator<Item = PathBuf> {
    [paths::state_folder(), paths::cache_folder()].into_iter().flatten()
}
