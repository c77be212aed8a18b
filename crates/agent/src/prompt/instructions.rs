//! Reads the project's `AGENTS.md` or `CLAUDE.md` files, from the repository's root down to the
//! starting folder.

use std::path::{Path, PathBuf};

use proofmark_exec::{self as exec, Sandbox};

use crate::excerpt::excerpt;
use crate::permissions::{Permissions, ProjectPaths};

const HEADING: &str = include_str!("project.md");
/// In each folder, only the first of these files that is not blank is used.
const FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn section(
    sandbox: &Sandbox,
    permissions: &Permissions,
) -> exec::Result<Option<String>> {
    let inside = sandbox.cwd().ancestors().take_while(|it| it.starts_with(sandbox.root()));
    let mut parts = vec![HEADING.trim().to_owned()];
    for levels_up in (0..inside.count()).rev() {
        parts.extend(read(&PathBuf::from("../".repeat(levels_up)), sandbox, permissions)?);
    }
    Ok((parts.len() > 1).then(|| parts.join("\n\n")))
}

fn read(
    folder: &Path,
    sandbox: &Sandbox,
    permissions: &Permissions,
) -> exec::Result<Option<String>> {
    let project = ProjectPaths::of(sandbox);
    for path in FILES.map(|name| folder.join(name)) {
        if !permissions.may_read(path.clone(), &project) {
            continue;
        }
        let bytes = match sandbox.read(&path, MAX_FILE_BYTES) {
            Err(exec::Error::NotFound(_)) => continue,
            read => read?,
        };
        let text = excerpt(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() {
            return Ok(Some(format!("From the project's {}:\n\n{text}", path.display())));
        }
    }
    Ok(None)
}
