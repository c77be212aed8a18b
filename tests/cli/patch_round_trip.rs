//! A property test on random file trees: a trial sees exactly the user's working tree, and applying
//! the receipt's patch to the base commit reproduces that tree.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::Project;

#[derive(Clone, Debug)]
enum Entry {
    File { content: Vec<u8>, executable: bool },
    Link(PathBuf),
}

/// Awkward file names. The list is short, so that a name is often a file in one random tree and a
/// folder in the other.
const NAMES: [&[u8]; 10] = [
    b"a",
    b"tests",
    b"with space",
    b"-n",
    b"new\nline",
    b"\"q\\",
    b"*",
    b":(top)",
    "é☃".as_bytes(),
    b"\xff",
];
/// Awkward pieces of file content, such as binary bytes and text that looks like a diff header.
const LINES: [&[u8]; 7] =
    [b"text\n", b"crlf\r\n", b"\0\x01", b"no end", b"--- a/a\n", b"\xef\xbb\xbf", b" \t\n"];

/// A shell command that prints one checksum over every file's name, type, executable bit, link
/// target and content.
const LISTING: &str = "find . -name .git -prune -o -type l -printf '%p %l\\n' -o -type f \
                       -exec cksum {} \\; -perm -100 -printf '%p runs\\n' | LC_ALL=C sort | cksum";

fn path() -> impl Strategy<Value = PathBuf> {
    vec(select(&NAMES), 1..3).prop_map(|names| names.into_iter().map(OsStr::from_bytes).collect())
}

fn tree() -> impl Strategy<Value = BTreeMap<PathBuf, Entry>> {
    let file = (vec(select(&LINES), 0..5), any::<bool>())
        .prop_map(|(lines, executable)| Entry::File { content: lines.concat(), executable });
    btree_map(path(), prop_oneof![3 => file, 1 => path().prop_map(Entry::Link)], 1..12)
}

/// Replaces the project's files with `tree`. An entry is skipped if its parent is a file or a link.
fn lay(project: &Project, tree: &BTreeMap<PathBuf, Entry>) {
    project.sh("find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -r {} +");
    let fits = |path: &Path| !tree.contains_key(path.parent().unwrap());
    for (path, entry) in tree.iter().filter(|(path, _)| fits(path)) {
        let path = project.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match entry {
            Entry::Link(target) => symlink(target, path).unwrap(),
            Entry::File { content, executable } => {
                fs::write(&path, content).unwrap();
                let mode = if *executable { 0o755 } else { 0o644 };
                fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
            }
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..Config::default()
    })]

    #[test]
    fn base_plus_patch_is_the_candidate(
        base in tree(),
        candidate in tree(),
        isolation in select(&["mount", "copy", "in-place"]),
    ) {
        let project = Project::new(&[]);
        lay(&project, &base);
        project.commit();
        lay(&project, &candidate);
        let listing = project.sh(LISTING);

        let check = format!("test \"$({LISTING})\" = '{}'", listing.trim());
        let ran = project.gate(&["--must-pass", &check, "--isolation", isolation]);

        let patch = ran.accepted().receipt().join("change.patch");
        prop_assert_eq!(&project.sh(LISTING), &listing);
        project.sh(&format!("git clone -q . ../clone; cd ../clone; git apply --index {}", patch.display()));
        prop_assert_eq!(&project.sh(&format!("cd ../clone; {LISTING}")), &listing);
        let (patched, verdict) = (project.sh("git -C ../clone write-tree"), ran.result());
        prop_assert_eq!(Some(patched.trim()), verdict["tree"].as_str());
    }
}
