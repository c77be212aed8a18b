//! pytest and unittest, and so Django's runner, through a `sitecustomize` on `PYTHONPATH`.

use std::env::join_paths;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use proofmark_exec::Job;
use proofmark_repo::Workspace;
use regex::Regex;

use crate::Result;
use crate::error::At;

const FILES: [(&str, &str); 4] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("_proofmark_records.py", include_str!("_proofmark_records.py")),
    ("_proofmark_pytest.py", include_str!("_proofmark_pytest.py")),
    ("_proofmark_unittest.py", include_str!("_proofmark_unittest.py")),
];

pub struct Hook {
    /// Ours and the workspace's own.
    hooks: OsString,
    search_path: OsString,
}

impl Hook {
    pub fn install(workspace: &Workspace, under: &Path) -> Result<Self> {
        let folder = under.join("python");
        fs::create_dir(&folder).at(&folder)?;
        for (name, content) in FILES {
            fs::write(folder.join(name), content).at(&folder)?;
        }
        let hooks = join_paths([folder.clone()].into_iter().chain(workspace.python_hook()));
        let hooks = hooks.map_err(std::io::Error::other).at(&folder)?;
        let mut search_path = OsString::from(folder);
        if let Some(earlier) =
            workspace.sandbox().variable("PYTHONPATH").filter(|it| !it.is_empty())
        {
            search_path.push(":");
            search_path.push(earlier);
        }
        Ok(Self { hooks, search_path })
    }

    pub fn attach(&self, job: Job) -> Job {
        job.env("PYTHONPATH", &self.search_path).env("PROOFMARK_PYTHONPATH", &self.hooks)
    }
}

/// Keeps the hook where a command sets the search path itself, as in `PYTHONPATH=src pytest`.
pub fn keep_on_path(command: &str) -> String {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bPYTHONPATH=").expect("the pattern is valid"));
    ASSIGNMENT.replace_all(command, r#"PYTHONPATH="$$PROOFMARK_PYTHONPATH":"#).into_owned()
}
