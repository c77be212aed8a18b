//! Real programs that tests drive. Each is installed under `target/tmp` when a test first needs it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::Ran;

/// A folder with the pinned `codex` and `claude`.
pub static PEERS: LazyLock<PathBuf> = LazyLock::new(|| install("peers").join("bin"));

/// The `bin` of a Python environment with the official MCP and ACP libraries, `mcp-server-git` and
/// `pre-commit`.
pub static PROTOCOLS: LazyLock<PathBuf> = LazyLock::new(|| install("protocols").join("bin"));

/// The `bin` of a Python environment with pytest-cov, xdist, tox, nox, Hatch, ruff and mypy.
pub static PYTHON_TOOLS: LazyLock<PathBuf> = LazyLock::new(|| install("python-tools").join("bin"));

/// A folder with a `bwrap` that cannot mount an overlay.
pub static OLD_BUBBLEWRAP: LazyLock<PathBuf> =
    LazyLock::new(|| install("old-bubblewrap").join("bin"));

/// A Python interpreter that has SWE-bench's official grader installed.
pub static GRADER: LazyLock<PathBuf> = LazyLock::new(|| install("grader").join("bin/python"));

/// Runs the script of this name in `scripts/`, and returns the folder that it installed into.
fn install(script: &str) -> PathBuf {
    let (root, folder) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(script),
    );
    // `LazyLock` only holds back other threads, and nextest runs each test in a separate process.
    let lock_file = File::create(folder.with_extension("lock")).unwrap();
    lock_file.lock().unwrap();
    let mut command = Command::new(root.join("scripts").join(script));
    Ran::of(command.current_dir(root).arg(&folder)).exits(0);
    folder
}
