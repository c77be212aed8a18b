//! Real programs that tests drive. Each is installed under `target` when it is first needed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{PROOFMARK, Ran};

/// A folder with the pinned `codex` and `claude`.
pub static PEERS: LazyLock<PathBuf> = LazyLock::new(|| install("peers", &[]).join("bin"));

/// The `bin` of a Python environment with the official MCP and ACP libraries, `mcp-server-git` and
/// `pre-commit`.
pub static PROTOCOLS: LazyLock<PathBuf> = LazyLock::new(|| install("protocols", &[]).join("bin"));

/// The `bin` of a Python environment with pytest's plugins for coverage and workers, tox and ruff.
pub static PYTHON_TOOLS: LazyLock<PathBuf> =
    LazyLock::new(|| install("python-tools", &[]).join("bin"));

/// A folder with a `bwrap` that cannot mount an overlay.
pub static OLD_BUBBLEWRAP: LazyLock<PathBuf> =
    LazyLock::new(|| install("old-bubblewrap", &[]).join("bin"));

/// The Python that has the official grader.
pub static GRADER: LazyLock<PathBuf> = LazyLock::new(|| install("grader", &[]).join("bin/python"));

/// A Proofmark that runs in any image. Under `scripts/test` that is the one under test.
pub static STATIC: LazyLock<PathBuf> =
    LazyLock::new(|| match cfg!(target_feature = "crt-static") {
        true => PROOFMARK.into(),
        false => {
            let install_here =
                ["install", "--debug", "--locked", "--force", "--path", ".", "--root"];
            install("static", &install_here).join("bin/proofmark")
        }
    });

fn install(script: &str, arguments: &[&str]) -> PathBuf {
    let (root, folder) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(script),
    );
    // Under nextest, each test is a process of its own.
    let turn = File::create(folder.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    let mut command = Command::new(root.join("scripts").join(script));
    command.current_dir(root).env("CARGO_TARGET_DIR", folder.join("target"));
    Ran::of(command.args(arguments).arg(&folder)).exits(0);
    folder
}
