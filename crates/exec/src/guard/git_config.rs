//! Separates the git settings that ordinary work records from those that can run a program.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use super::git;

/// The keys that a command may change. A `*` stands for any subsection or name. Every other key
/// counts as unsafe.
const SAFE_KEYS: [&str; 41] = [
    "advice.*",
    "branch.*.description",
    "branch.*.merge",
    "branch.*.rebase",
    "branch.*.remote",
    "branch.*.vscode-merge-base",
    "color.*",
    "commit.gpgsign",
    "core.autocrlf",
    "core.bare",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.quotepath",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "extensions.objectformat",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "fetch.prune",
    "gc.auto",
    "index.*",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "merge.conflictstyle",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "remote.*.fetch",
    "remote.*.partialclonefilter",
    "remote.*.promisor",
    "remote.*.tagopt",
    "rerere.*",
    "submodule.*.active",
    "submodule.active",
    "user.*",
];

/// Keys that a command may add or remove, but not change. After a change, the user's next push
/// would run the hooks of the repository at the new URL.
const URL_KEYS: [&str; 2] = ["remote.*.url", "submodule.*.url"];

type ConfigEntries = BTreeSet<(String, String)>;

/// The unsafe keys in which `new` differs from `old`, or `None` if git cannot read one of them.
pub fn unsafe_changes(file: &Path, old: Option<&[u8]>, new: &[u8]) -> Option<BTreeSet<String>> {
    let is_submodules = file.iter().any(|name| name == "modules");
    let (old, new) = (parse(old.unwrap_or_default())?, parse(new)?);
    let has = |settings: &ConfigEntries, key: &str| settings.iter().any(|it| it.0 == key);
    let is_safe = |key: &str| {
        let is_in = |patterns: &[&str]| patterns.iter().any(|it| matches(it, key));
        is_in(&SAFE_KEYS) || is_in(&URL_KEYS) && has(&old, key) != has(&new, key)
            // Git sets this key when it checks a submodule out, and removes it along with the
            // checkout.
            || key == "core.worktree" && is_submodules && has(&old, key) != has(&new, key)
    };
    let changed = old.symmetric_difference(&new).map(|(key, _)| key);
    Some(changed.filter(|key| !is_safe(key)).cloned().collect())
}

/// Removes the unsafe settings from a new repository's config. Returns whether that worked.
pub fn remove_unsafe(file: &Path, content: &[u8]) -> bool {
    let unset = |key: &String| {
        let ran = git(Path::new("/"))
            .args(["config", "--file"])
            .arg(file)
            .args(["--unset-all", key])
            .output();
        ran.is_ok_and(|it| it.status.success())
    };
    unsafe_changes(file, None, content).is_some_and(|keys| keys.iter().all(unset))
}

/// The `core.hooksPath` folder and each included config file of the repository at `root`.
pub fn hooks_and_includes(root: &Path) -> Vec<PathBuf> {
    let list = ["config", "-z", "--show-origin", "--type=path", "--get-regexp"];
    let listed = git(root).args(list).arg(r"^(core\.hookspath|include(if\..*)?\.path)$").output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let records = String::from_utf8_lossy(&listed);
    let records: Vec<_> = records.split('\0').collect();
    let path = |record: &[&str]| {
        let (key, value) = record[1].split_once('\n')?;
        let origin = root.join(record[0].strip_prefix("file:").unwrap_or("config"));
        let path =
            if key == "core.hookspath" { root.join(value) } else { origin.with_file_name(value) };
        crate::server::resolve(&path, 0).ok().filter(|it| it != root)
    };
    records.chunks_exact(2).filter_map(path).collect()
}

fn parse(content: &[u8]) -> Option<ConfigEntries> {
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(content).and_then(|()| file.rewind()).ok()?;
    let list = ["config", "--file", "-", "--no-includes", "--list", "-z"];
    let listed = git(Path::new("/")).args(list).stdin(file).output().ok()?;
    let text = listed.status.success().then(|| String::from_utf8_lossy(&listed.stdout))?;
    let settings = text.split_terminator('\0').map(|it| it.split_once('\n').unwrap_or((it, "")));
    Some(settings.map(|(key, value)| (key.into(), value.into())).collect())
}

fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_work_is_told_from_a_setting_that_runs_something() {
        let old = "[core]\nbare = false\npager = less\n[remote \"origin\"]\nurl = https://host/a\n";
        for (added, key) in [
            ("[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a.b", None),
            ("[remote \"fork\"]\nurl = ../fork\n[User]\nName = Tester", None),
            ("[CORE]\nFsMonitor = ./run", Some("core.fsmonitor")),
            ("[core]\npager = ./run", Some("core.pager")),
            ("[alias]\nst = !./run", Some("alias.st")),
            ("[include]\npath = ../more", Some("include.path")),
            ("[remote \"origin\"]\nurl = ./planted", Some("remote.origin.url")),
            ("[remote \"a\"]\nuploadpack = ./run", Some("remote.a.uploadpack")),
            ("[submodule \"a\"]\nupdate = !./run", Some("submodule.a.update")),
        ] {
            let changes = unsafe_changes(
                "config".as_ref(),
                Some(old.as_bytes()),
                format!("{old}{added}\n").as_bytes(),
            );
            assert_eq!(changes, Some(key.map(String::from).into_iter().collect()), "{added}");
        }
        assert_eq!(unsafe_changes("config".as_ref(), None, b"[unclosed"), None);
    }
}
