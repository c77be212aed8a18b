//! `grep` and `glob`: find lines and files.

use proofmark_exec::{Matches, Sandbox};
use serde::Deserialize;

use super::Failure;
use super::path::ToolPath;

const MAX_MATCHES: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grep {
    pub pattern: String,
    path: Option<ToolPath>,
    glob: Option<String>,
}

impl Grep {
    pub fn run(self, sandbox: &Sandbox) -> Result<String, Failure> {
        let under = self.path.map_or_else(|| ".".into(), |path| path.resolve(sandbox));
        let glob = self.glob.as_deref().filter(|glob| !glob.is_empty());
        Ok(list(sandbox.grep(&self.pattern, &under, glob, MAX_MATCHES)?))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Glob {
    pub pattern: ToolPath,
}

impl Glob {
    pub fn run(self, sandbox: &Sandbox) -> Result<String, Failure> {
        let pattern = self.pattern.resolve(sandbox);
        Ok(list(sandbox.glob(&pattern.to_string_lossy(), MAX_MATCHES)?))
    }
}

fn list(matches: Matches) -> String {
    let lines = matches.lines.join("\n");
    if matches.more {
        format!("{lines}\n[only the first {MAX_MATCHES} matches; narrow the search]")
    } else if lines.is_empty() {
        "[no matches]".into()
    } else {
        lines
    }
}
