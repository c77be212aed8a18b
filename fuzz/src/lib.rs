//! Builds policies and checks commands against them, for the two permission fuzz targets.

use std::path::{Path, PathBuf};

use proofmark_agent::permissions::{
    Decision, FileSystemView, PermissionMode, Policy, ProjectPaths, ToolAction,
};

/// An empty project with no links.
struct NoFiles;

impl FileSystemView for NoFiles {
    fn real_path(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn walk(&self, _: &Path, _: usize) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }
}

pub fn policy(mode: PermissionMode, deny: &[&str]) -> Policy {
    let mut policy = Policy::default();
    policy.mode = mode;
    policy.deny = deny.iter().map(|rule| rule.parse().unwrap()).collect();
    policy
}

pub fn allows(policy: &Policy, command: &str) -> bool {
    let project = ProjectPaths::new("/project".into(), "/scratch".into(), &NoFiles);
    policy.permit(&ToolAction::Run(command), &project) == Decision::Allow
}
