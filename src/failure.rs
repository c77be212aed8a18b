//! Why a command gave no result, and what the person can do about it.

use std::fmt::Display;
use std::path::Path;

use crate::exit;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub hint: Option<String>,
    pub exit: u8,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, exit: exit::FAILURE }
    }

    pub fn usage(message: impl Display, hint: impl Into<String>) -> Self {
        Self { message: message.to_string(), hint: Some(hint.into()), exit: exit::USAGE }
    }

    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::new(format!("{}: {error}", path.display()))
    }

    pub fn interrupted(signal: u8) -> Self {
        Self { exit: 128 + signal, ..Self::new("interrupted") }
    }
}

macro_rules! from_library_error {
    ($library:ident, $is_usage:expr) => {
        impl From<$library::Error> for Failure {
            fn from(error: $library::Error) -> Self {
                let exit = if $is_usage(&error) { exit::USAGE } else { exit::FAILURE };
                Self { message: error.to_string(), hint: error.hint(), exit }
            }
        }
    };
}

from_library_error!(proofmark_agent, |_| false);
from_library_error!(proofmark_exec, |_| false);
from_library_error!(proofmark_gate, proofmark_gate::Error::is_usage);
from_library_error!(proofmark_model, proofmark_model::Error::is_usage);
from_library_error!(proofmark_repo, proofmark_repo::Error::is_usage);
from_library_error!(proofmark_solve, proofmark_solve::Error::is_usage);
