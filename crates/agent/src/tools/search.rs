//! `grep` and `glob`: find lines and files.

use proofmark_exec::{Sandbox, SearchResults};
use proofmark_secrets::redact_in_place;
use serde::Deserialize;

use super::ToolError;
use super::path::ToolPath;
use crate::permissions::{Permissions, ProjectPaths};

const MAX_MATCHES: usize = 200;
const MAX_LINE_BYTES: usize = 450;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grep {
    pub pattern: String,
    pub path: Option<ToolPath>,
    glob: Option<String>,
}

impl Grep {
    pub fn run(self, sandbox: &Sandbox, permissions: &Permissions) -> Result<String, ToolError> {
        let under = self.path.map_or_else(|| ".".into(), |path| path.resolve(sandbox));
        let glob = self.glob.as_deref().filter(|glob| !glob.is_empty());
        let mut matches = sandbox.grep(&self.pattern, &under, glob, MAX_MATCHES)?;
        let project = ProjectPaths::of(sandbox);
        matches
            .lines
            .retain(|line| files_of(line).all(|it| permissions.may_read(it.into(), &project)));
        for line in &mut matches.lines {
            redact_in_place(line);
            line.truncate(line.floor_char_boundary(MAX_LINE_BYTES));
        }
        Ok(list(matches))
    }
}

/// Every possible path in a `path:line:text` match. A file name may itself contain `:1:`, so there
/// can be several.
fn files_of(line: &str) -> impl Iterator<Item = &str> {
    let is_number =
        |rest: &str| rest.split_once(':').is_some_and(|(it, _)| it.parse::<u64>().is_ok());
    line.match_indices(':')
        .filter(move |(at, _)| is_number(&line[at + 1..]))
        .map(|(at, _)| &line[..at])
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Glob {
    pub pattern: ToolPath,
}

impl Glob {
    pub fn run(self, sandbox: &Sandbox) -> Result<String, ToolError> {
        let pattern = self.pattern.resolve(sandbox);
        Ok(list(sandbox.glob(&pattern.to_string_lossy(), MAX_MATCHES)?))
    }
}

fn list(matches: SearchResults) -> String {
    let lines = matches.lines.join("\n");
    if matches.more {
        format!("{lines}\n[only the first {MAX_MATCHES} matches; narrow the search]")
    } else if lines.is_empty() {
        "[no matches]".into()
    } else {
        lines
    }
}
