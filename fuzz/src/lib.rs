//! What the targets share.

use std::path::{Path, PathBuf};

use proofmark_agent::permissions::{Action, Decision, Files, Mode, Policy, Workspace};

/// An empty project with no links.
struct NoFiles;

impl Files for NoFiles {
    fn real_path(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn walk(&self, _: &Path, _: usize) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }
}

pub fn policy(mode: Mode, deny: &[&str]) -> Policy {
    let mut policy = Policy::default();
    policy.mode = mode;
    policy.deny = deny.iter().map(|rule| rule.parse().unwrap()).collect();
    policy
}

pub fn allows(policy: &Policy, command: &str) -> bool {
    let workspace = Workspace::new("/project".into(), "/scratch".into(), &NoFiles);
    policy.permit(&Action::Run(command), &workspace) == Decision::Allow
}
