//! What parsing a shell command produces: a list of operations, or an error.

use std::collections::BTreeMap;

use crate::permissions::word::ShellWord;

/// Variables whose values are known.
pub type Variables = BTreeMap<&'static str, String>;

/// One thing that the shell itself does while it runs a script.
#[derive(Debug, PartialEq)]
pub enum ShellOperation {
    /// A simple command. It has at least one word.
    Command(Vec<ShellWord>),
    /// Input is redirected from this file.
    Reads(ShellWord),
    /// Output is redirected to this file.
    Writes(ShellWord),
    /// The variable with this name is assigned.
    Sets(String),
    /// Arithmetic or indirect expansion, in which bash may run commands that are hidden in a
    /// variable's value.
    Evaluates,
    /// From here on the working folder is uncertain, since an earlier `cd` may have failed or been
    /// undone.
    FolderUncertain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Syntax,
    TooLarge,
}

pub(super) type Result<T = ()> = std::result::Result<T, Error>;

/// Fails with a syntax error unless `holds` is true.
pub(super) fn require(holds: bool) -> Result {
    holds.then_some(()).ok_or(Error::Syntax)
}
