//! Recognises a change to a guarded file that git made, as by a checkout or a pull, so that the
//! guard keeps it.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use super::git;

/// The commits that the repository's refs name.
pub fn ref_tips(root: &Path) -> Vec<String> {
    let listed = output(git(root).args(["rev-parse", "--all"])).unwrap_or_default();
    listed.lines().map(String::from).collect()
}

/// Whether the content of `file` comes from the history of `commits`, or from a pull or a merge.
pub fn is_from_git(root: &Path, commits: &[String], file: &Path) -> bool {
    // Filters are off, because a command may have added one to the config, which is not yet
    // reverted.
    let Some(blob) = output(git(root).args(["hash-object", "--no-filters"]).arg(file)) else {
        return false;
    };
    let (blob, inside) = (blob.trim(), file.strip_prefix(root).unwrap_or(file));
    let resolve = |name: &str| output(git(root).args(["rev-parse", "--quiet", "--verify", name]));
    let is_merging =
        || ["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"].iter().any(|it| resolve(it).is_some());
    let is_merged = || {
        let moves = output(git(root).args([
            "log",
            "--walk-reflogs",
            "-100",
            "--no-show-signature",
            "--format=%H %gs",
        ]))
        .unwrap_or_default();
        let plain = moves
            .lines()
            .filter_map(|line| line.split_once(" commit"))
            .filter(|(_, rest)| !rest.starts_with(" (merge)"));
        let plain: Vec<_> =
            plain.map(|(commit, _)| commit.to_owned()).filter(|it| !it.contains(' ')).collect();
        resolve(&format!("HEAD:{}", inside.display())).is_some_and(|it| it.trim() == blob)
            && !moves.is_empty()
            && !commits_touch_blob(root, &plain, &["--no-walk"], blob, file)
    };
    commits_touch_blob(root, commits, &[], blob, file) || is_merged() || is_merging()
}

/// Whether one of `commits` adds or replaces the version `blob` of `file`. Their ancestors count
/// too, unless `options` has `--no-walk`.
fn commits_touch_blob(
    root: &Path,
    commits: &[String],
    options: &[&str],
    blob: &str,
    file: &Path,
) -> bool {
    let search = || {
        let mut input = tempfile::tempfile().ok().filter(|_| !commits.is_empty())?;
        input
            .write_all((commits.join("\n") + "\n").as_bytes())
            .and_then(|()| input.rewind())
            .ok()?;
        let log = ["log", "--format=%H", "--no-show-signature", "--stdin"];
        output(
            git(root)
                .args(log)
                .args(options)
                .args(["--find-object", blob, "--"])
                .arg(file)
                .stdin(input),
        )
    };
    search().is_some_and(|found| !found.is_empty())
}

fn output(git: &mut Command) -> Option<String> {
    let ran = git.output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&ran.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_object_starts_no_program_from_the_config() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        output(git(root).arg("init")).unwrap();
        for setting in [
            ["remote.origin.url", "."],
            ["remote.origin.promisor", "true"],
            ["remote.origin.uploadpack", "touch ran; false"],
        ] {
            output(git(root).arg("config").args(setting)).unwrap();
        }
        std::fs::write(root.join(".mcp.json"), "{}").unwrap();

        assert!(!is_from_git(root, &["1".repeat(40)], &root.join(".mcp.json")));
        assert!(!root.join("ran").exists());
    }
}
