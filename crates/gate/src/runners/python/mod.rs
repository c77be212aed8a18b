//! pytest and unittest, and so Django's runner, through a `sitecustomize` on `PYTHONPATH`.

use std::env::{self, join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use proofmark_exec::Job;
use proofmark_repo::Workspace;
use regex::Regex;

use super::pattern;
use super::shim::Program;
use crate::Result;
use crate::error::At;

const FILES: [(&str, &str); 4] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("_proofmark_records.py", include_str!("_proofmark_records.py")),
    ("_proofmark_pytest.py", include_str!("_proofmark_pytest.py")),
    ("_proofmark_unittest.py", include_str!("_proofmark_unittest.py")),
];

/// The programs that get a shim, for a wrapper that sets `PYTHONPATH` itself.
pub const PROGRAMS: [&str; 6] = ["python", "python3", "pytest", "uv", "poetry", "coverage"];

pub fn install(job: Job, workspace: &Workspace, under: &Path) -> Result<Job> {
    let folder = under.join("python");
    fs::create_dir(&folder).at(&folder)?;
    for (name, content) in FILES {
        fs::write(folder.join(name), content).at(&folder)?;
    }
    let hooks = join_paths([folder.clone()].into_iter().chain(workspace.python_hook()));
    let hooks = hooks.map_err(io::Error::other).at(&folder)?;
    let search_path = ahead_of(folder.as_ref(), workspace.sandbox().variable("PYTHONPATH"));
    Ok(job.env("PYTHONPATH", search_path).env("PROOFMARK_PYTHONPATH", hooks))
}

pub fn stand_in(program: &Program) -> io::Result<u8> {
    let hooks = env::var_os("PROOFMARK_PYTHONPATH").unwrap_or_default();
    let search_path = env::var_os("PYTHONPATH").unwrap_or_default();
    match split_paths(&search_path).next() == split_paths(&hooks).next() {
        true => program.take_over(),
        false => program.take_over_with(&[("PYTHONPATH", ahead_of(&hooks, Some(&search_path)))]),
    }
}

fn ahead_of(hooks: &OsStr, search_path: Option<&OsStr>) -> OsString {
    let parts: Vec<_> =
        [hooks].into_iter().chain(search_path.filter(|it| !it.is_empty())).collect();
    parts.join(":".as_ref())
}

/// Keeps the hook where a command sets the search path itself, as in `PYTHONPATH=src pytest`.
pub fn keep_on_path(command: &str) -> String {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bPYTHONPATH="));
    ASSIGNMENT.replace_all(command, r#"PYTHONPATH="$$PROOFMARK_PYTHONPATH":"#).into_owned()
}
