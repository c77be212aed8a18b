//! Why a command gave no result, and what the user can do about it.

mod storage;

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::{exit, signals};
pub use storage::StorageFault;

pub type Result<T> = std::result::Result<T, CommandError>;

/// An error as the user sees it: an `Error:` line, a `Hint:` line and the process's exit code.
#[derive(Debug)]
pub struct CommandError {
    pub message: String,
    pub hint: Option<String>,
    pub exit: u8,
}

impl CommandError {
    /// Something failed, through no mistake of the user's.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, exit: exit::FAILURE }
    }

    /// The user asked for something that cannot be done. `hint` says what to change.
    pub fn usage(message: impl Display, hint: impl Into<String>) -> Self {
        Self { message: message.to_string(), hint: Some(hint.into()), exit: exit::USAGE }
    }

    /// Wraps a library's error. `is_usage` means that the user can correct what they asked for.
    pub fn from_library(
        error: &impl Display,
        hint: Option<String>,
        is_usage: bool,
        storage: Option<StorageFault>,
    ) -> Self {
        let exit = if is_usage { exit::USAGE } else { exit::FAILURE };
        let hint = storage.map(|fault| fault.remedy().into()).into_iter().chain(hint);
        Self { message: error.to_string(), hint: hint.reduce(|all, line| all + "\n" + &line), exit }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| {
            let storage = StorageFault::in_io(path, &error);
            Self::from_library(&format!("{}: {error}", path.display()), None, false, storage)
        }
    }

    /// Reports an interruption instead, if a signal has come: whatever failed then failed because
    /// of the signal.
    pub fn or_interrupted(self) -> Self {
        match signals::received().map(|signal| 128 + signal) {
            Some(exit) if exit != self.exit => Self { exit, ..Self::new("interrupted") },
            _ => self,
        }
    }

    /// Adds a line to the hint.
    pub fn and_hint(self, more: String) -> Self {
        let lines: Vec<_> = self.hint.into_iter().chain([more]).collect();
        Self { hint: Some(lines.join("\n")), ..self }
    }
}

macro_rules! from_library_error {
    ($library:ident, $is_usage:expr, $storage:expr) => {
        impl From<$library::Error> for CommandError {
            fn from(error: $library::Error) -> Self {
                Self::from_library(&error, error.hint(), $is_usage(&error), $storage(&error))
            }
        }
    };
}

from_library_error!(proofmark_agent, proofmark_agent::Error::is_usage, StorageFault::in_agent);
from_library_error!(proofmark_exec, |_| false, StorageFault::in_sandbox);
from_library_error!(proofmark_gate, proofmark_gate::Error::is_usage, StorageFault::in_gate);
from_library_error!(proofmark_model, proofmark_model::Error::is_usage, |_| None);
from_library_error!(proofmark_repo, proofmark_repo::Error::is_usage, StorageFault::in_repo);
from_library_error!(proofmark_solve, proofmark_solve::Error::is_usage, StorageFault::in_solve);
