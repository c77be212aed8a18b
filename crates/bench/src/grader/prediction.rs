//! What a grader is given for one patch, and what it reports back.

use std::path::PathBuf;

use crate::instance::Instance;

pub struct Prediction {
    pub id: String,
    pub instance: Instance,
    pub patch: String,
    /// Both graders reuse what they stored under a name, so it holds the patch's hash.
    pub name: String,
}

/// What a grader left for one patch.
pub struct Word {
    /// Its copy of the patch that it applied.
    pub applied: PathBuf,
    pub resolved: Option<bool>,
    /// Whether its own record of the tests has one failing that must pass.
    pub has_failure: bool,
}
