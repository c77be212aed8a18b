//! `order.json`: the instructions that the harness sends to a container.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Invocation;

/// All that a container is told.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub task: String,
    pub scene: Scene,
    pub arm: Invocation,
    pub peers: Vec<String>,
    pub timeout_ms: u64,
}

/// How an image's repository is made ready.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    pub repository: PathBuf,
    pub base_commit: String,
    /// Whether the tree is reset to that commit, or taken as the image has it.
    pub resets: bool,
    /// A bash command after which the environment is the project's.
    pub activation: Option<String>,
}
