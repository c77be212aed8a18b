//! `order.json`: the instructions that the harness sends to a container.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ArmInvocation;

/// Everything that a container is told about its attempt.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptSpec {
    pub task: String,
    #[serde(rename = "scene")]
    pub setup: RepositorySetup,
    pub arm: ArmInvocation,
    pub peers: Vec<String>,
    pub timeout_ms: u64,
}

/// How to prepare the repository in an image.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositorySetup {
    pub repository: PathBuf,
    pub base_commit: String,
    /// Whether the working tree is reset to `base_commit`. Otherwise it is used as the image has
    /// it.
    pub resets: bool,
    /// A bash command that activates the project's environment, such as a conda environment.
    pub activation: Option<String>,
}
