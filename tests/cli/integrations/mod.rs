//! Tests Proofmark's integrations with other programs: coding agents, git hooks, GitHub, shells and
//! installers.

mod action;
mod agents;
mod commits;
mod hook_settings;
mod issues;
mod package;
mod stop_hook;

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use crate::harness::{PROOFMARK, Project, Ran};

const SOURCE_TREE: &str = env!("CARGO_MANIFEST_DIR");
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Puts Proofmark's folder and the folders in `others` on PATH, and commits a `proofmark.toml` with
/// the cart's check.
fn install_in(project: &mut Project, others: &[&Path]) {
    let own = Path::new(PROOFMARK).parent().unwrap();
    let folders: String =
        [own].iter().chain(others).map(|it| format!("{}:", it.display())).collect();
    project.set_env("PATH", folders + SYSTEM_PATH);
    project.write("proofmark.toml", "[gate]\nchecks = ['pytest -q']\n");
    project.commit();
}

/// Runs `command` with `input` on its stdin.
fn piped(input: impl AsRef<[u8]>, command: &mut Command) -> Ran {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    Ran::of(command.stdin(file))
}

fn break_discount(project: &Project) {
    project.replace("cart.py", "- 10", "- 20");
}

/// The number of receipts in the user's state folder, which is the number of times that the gate
/// ran.
fn receipts(project: &Project) -> usize {
    project.home.join(".local/state/proofmark/runs").read_dir().map_or(0, Iterator::count)
}
