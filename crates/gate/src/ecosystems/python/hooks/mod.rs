//! Installs the Python hooks for pytest, unittest and Django's runner, as a `sitecustomize` module
//! on `PYTHONPATH`.

use std::env::{self, join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::sync::LazyLock;
use std::{fs, io};

use proofmark_exec::Job;
use regex::Regex;

use super::installed;
use crate::Result;
use crate::error::PathContext;
use crate::runners::HookInstaller;
use crate::runners::shim::RealProgram;
use crate::text::pattern;

const FILES: [(&str, &str); 8] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("_proofmark_django.py", include_str!("_proofmark_django.py")),
    ("_proofmark_installed.py", include_str!("_proofmark_installed.py")),
    ("_proofmark_pytest.py", include_str!("_proofmark_pytest.py")),
    ("_proofmark_records.py", include_str!("_proofmark_records.py")),
    ("_proofmark_trace.py", include_str!("_proofmark_trace.py")),
    ("_proofmark_unittest.py", include_str!("_proofmark_unittest.py")),
    ("_proofmark_wrappers.py", include_str!("_proofmark_wrappers.py")),
];

pub fn install(job: Job, hooks: &HookInstaller) -> Result<Job> {
    let folder = hooks.write("python", &FILES)?;
    // The settings file is NUL-separated text, because importing `json` would slow down every
    // Python that the check starts.
    let projects = installed::project_folders(hooks.workspace.files());
    let projects: Vec<_> = projects.iter().map(|it| it.to_string_lossy()).collect();
    let is_traced = hooks.trace.files.keys().any(|it| it.ends_with(".py"));
    let settings = [
        projects.join("\0"),
        hooks.trace.changed.join("\0"),
        if is_traced { "1" } else { "" }.into(),
    ];
    fs::write(folder.join("settings"), settings.join("\0\n")).at(&folder)?;

    let all = join_paths([folder.clone()].into_iter().chain(hooks.workspace.python_hook()));
    let all = all.map_err(io::Error::other).at(&folder)?;
    let search_path = ahead_of(folder.as_ref(), hooks.sandbox().variable("PYTHONPATH"));
    Ok(job.env("PYTHONPATH", search_path).env("PROOFMARK_PYTHONPATH", all))
}

pub fn run_shim(program: &RealProgram) -> io::Result<u8> {
    let hooks = env::var_os("PROOFMARK_PYTHONPATH").unwrap_or_default();
    let search_path = env::var_os("PYTHONPATH").unwrap_or_default();
    match split_paths(&search_path).next() == split_paths(&hooks).next() {
        true => program.exec(),
        false => program.exec_with(&[("PYTHONPATH", ahead_of(&hooks, Some(&search_path)))]),
    }
}

fn ahead_of(hooks: &OsStr, search_path: Option<&OsStr>) -> OsString {
    let parts: Vec<_> =
        [hooks].into_iter().chain(search_path.filter(|it| !it.is_empty())).collect();
    parts.join(":".as_ref())
}

/// Rewrites a command that sets `PYTHONPATH` itself, as in `PYTHONPATH=src pytest`, so that the
/// hooks stay on the path.
pub fn keep_on_path(command: &str) -> String {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bPYTHONPATH="));
    ASSIGNMENT.replace_all(command, r#"PYTHONPATH="$$PROOFMARK_PYTHONPATH":"#).into_owned()
}
