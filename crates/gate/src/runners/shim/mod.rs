//! Intercepts calls to a program such as `cargo` or `go`, by putting a shim first on `PATH`.
//!
//! A shim is a two-line script that calls Proofmark itself, inside the sandbox. Any call that is
//! not a test run goes straight to the real program.

mod arguments;
mod junit_run;
mod program;
mod recorder;

use std::env::{self, join_paths, split_paths};
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proofmark_exec::{Job, Sandbox};

pub use super::junit::cases::JunitCase;
use crate::ecosystems;
use crate::error::PathContext;
use crate::text::quoted;
pub use arguments::ArgumentList;
pub use junit_run::JunitRun;
pub use program::{CapturedOutput, RealProgram};
pub use recorder::{ResultRecorder, read_trace};

/// The first argument with which a shim calls Proofmark. The remaining ones go to [`run_shim`].
pub const SHIM_ARGUMENT: &str = "__shim";

/// Writes a shim for each of `names` that is installed, and puts the shims first on the job's
/// `PATH`.
pub fn install(
    job: Job,
    sandbox: &Sandbox,
    proofmark: &Path,
    under: &Path,
    names: &[&str],
) -> crate::Result<Job> {
    let folder = under.join("bin");
    fs::create_dir(&folder).at(&folder)?;
    let path: Vec<_> = split_paths(sandbox.variable("PATH").unwrap_or_default()).collect();
    let proofmark = quoted(&proofmark.to_string_lossy());
    for name in names.iter().filter(|name| path.iter().any(|it| it.join(name).is_file())) {
        let shim = folder.join(name);
        let own_path = quoted(&shim.to_string_lossy());
        let script = format!("#!/bin/sh\nexec {proofmark} {SHIM_ARGUMENT} {own_path} \"$@\"\n");
        fs::write(&shim, script).at(&shim)?;
        fs::set_permissions(&shim, Permissions::from_mode(0o755)).at(&shim)?;
    }
    let path = join_paths([&folder].into_iter().chain(&path)).map_err(io::Error::other);
    Ok(job.env("PATH", path.at(&folder)?).env("PROOFMARK_SHIMS", folder))
}

/// Handles a call from a shim. `arguments` are the shim's path and then its own arguments. Returns
/// the exit status, unless the process is replaced by the real program.
pub fn run_shim(arguments: &[OsString], output: &mut dyn Write) -> io::Result<u8> {
    let (shim, given) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let program = RealProgram::behind(Path::new(shim), given)?;
    let is_watched = env::var_os("PROOFMARK_REPORTS").is_some()
        && env::var_os("PROOFMARK_INSIDE_RUNNER").is_none_or(|inside| inside.is_empty());
    let Some(arguments) = ArgumentList::new(given).filter(|_| is_watched) else {
        return program.exec();
    };
    let name = Path::new(shim).file_name().unwrap_or_default();
    match ecosystems::ALL.iter().find(|it| it.shims(true).iter().any(|shadowed| name == *shadowed))
    {
        Some(ecosystem) => ecosystem.run_shim(&program, arguments, output),
        None => program.exec(),
    }
}
