//! Whether a file is as the user's history had it before any command ran.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use super::git;

/// The commits that the repository's refs name.
pub fn tips(root: &Path) -> Vec<String> {
    let listed = output(git(root).args(["rev-parse", "--all"])).unwrap_or_default();
    listed.lines().map(String::from).collect()
}

/// Whether one of `commits`, or an ancestor, has `file` as it is now.
pub fn holds<'a>(root: &Path, commits: impl Iterator<Item = &'a String>, file: &Path) -> bool {
    let search = || {
        // With no filter, since the config that names them may not have been put back yet.
        let blob = output(git(root).args(["hash-object", "--no-filters"]).arg(file))?;
        let list: String = commits.map(|commit| format!("{commit}\n")).collect();
        let mut input = tempfile::tempfile().ok().filter(|_| !list.is_empty())?;
        input.write_all(list.as_bytes()).and_then(|()| input.rewind()).ok()?;
        let log = ["log", "-1", "--format=%H", "--no-show-signature", "--stdin", "--find-object"];
        output(git(root).args(log).args([blob.trim(), "--"]).arg(file).stdin(input))
    };
    search().is_some_and(|commit| !commit.is_empty())
}

fn output(git: &mut Command) -> Option<String> {
    let ran = git.output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&ran.stdout).into_owned())
}
