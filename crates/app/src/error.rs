//! Why a command gave no result, and what the person can do about it.

use std::fmt::Display;
use std::path::Path;

use crate::{exit, paths, signals};

const UNUSABLE_FOLDER: [&str; 3] = ["Read-only file system", "Permission denied", "separator `:`"];

pub type Result<T> = std::result::Result<T, CommandError>;

#[derive(Debug)]
pub struct CommandError {
    pub message: String,
    pub hint: Option<String>,
    pub exit: u8,
}

impl CommandError {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, exit: exit::FAILURE }
    }

    pub fn usage(message: impl Display, hint: impl Into<String>) -> Self {
        Self { message: message.to_string(), hint: Some(hint.into()), exit: exit::USAGE }
    }

    /// Wraps the error of one of Proofmark's libraries. `is_usage` means that the user can correct it.
    pub fn of_library(error: &dyn std::error::Error, hint: Option<String>, is_usage: bool) -> Self {
        let exit = if is_usage { exit::USAGE } else { exit::FAILURE };
        Self { message: error.to_string(), hint, exit }
    }

    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::new(format!("{}: {error}", path.display()))
    }

    /// Whatever broke once a signal had come, the signal is the cause.
    pub fn or_interrupted(self) -> Self {
        match signals::received().map(|signal| 128 + signal) {
            Some(exit) if exit != self.exit => Self { exit, ..Self::new("interrupted") },
            _ => self,
        }
    }

    /// Any step can meet a full or read-only disk, and git tells of it only in words.
    pub fn with_storage_hint(self) -> Self {
        if self.exit != exit::FAILURE {
            return self;
        }
        let says = |sign: &str| self.message.contains(sign);
        let ours = [paths::state_folder(), paths::cache_folder()];
        let is_ours = ours.iter().flatten().any(|folder| says(&folder.to_string_lossy()));
        let remedy = if proofmark_repo::mentions_full_disk(&self.message) {
            "Free some space; `proofmark clean` deletes this repository's pooled checkouts. \
             XDG_STATE_HOME and XDG_CACHE_HOME can move Proofmark's files to another disk."
        } else if is_ours && UNUSABLE_FOLDER.into_iter().any(says) {
            "Set XDG_STATE_HOME and XDG_CACHE_HOME to folders that you can write to, with no `:` \
             in their paths."
        } else {
            return self;
        };
        let lines: Vec<_> = [remedy.to_owned()].into_iter().chain(self.hint).collect();
        Self { hint: Some(lines.join("\n")), ..self }
    }

    /// Adds a line to the hint.
    pub fn and_hint(self, more: String) -> Self {
        let lines: Vec<_> = self.hint.into_iter().chain([more]).collect();
        Self { hint: Some(lines.join("\n")), ..self }
    }
}

macro_rules! from_library_error {
    ($library:ident, $is_usage:expr) => {
        impl From<$library::Error> for CommandError {
            fn from(error: $library::Error) -> Self {
                Self::of_library(&error, error.hint(), $is_usage(&error))
            }
        }
    };
}

from_library_error!(proofmark_agent, proofmark_agent::Error::is_usage);
from_library_error!(proofmark_exec, |_| false);
from_library_error!(proofmark_gate, proofmark_gate::Error::is_usage);
from_library_error!(proofmark_model, proofmark_model::Error::is_usage);
from_library_error!(proofmark_repo, proofmark_repo::Error::is_usage);
from_library_error!(proofmark_solve, proofmark_solve::Error::is_usage);
