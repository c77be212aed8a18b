//! Tests the gate on repositories in unusual states: staged or untracked work, odd git config, no
//! commit, linked worktrees, shallow clones and submodules.

use crate::harness::{Project, Ran, cart};

const CHECK: [&str; 2] = ["--check", cart::CHECK];
const PROOF: &str = "test_cart.py::test_quantity";

fn fixed() -> Project {
    let project = cart::project();
    cart::fix(&project);
    project
}

fn gate_in(project: &Project, folder: &str, args: &[&str]) -> Ran {
    Ran::of(
        project
            .command(&[&["gate", "--json"], args].concat())
            .current_dir(project.root.join(folder)),
    )
}

#[test]
fn work_that_is_only_committed_only_staged_or_only_untracked_is_in_the_change() {
    let project = cart::project();
    project.sh("git checkout -qb work; echo 1 > committed.txt; git add .; git commit -qm one
                git checkout -q main; echo 1 > later.txt; git add .; git commit -qm two; git checkout -q work
                echo 1 > staged.txt; git add .; echo 1 > untracked.txt");
    let before = project.fingerprint();

    let ran = project.gate(&["--must-pass=true", "--base=main"]);

    let patch = project.read(ran.accepted().receipt().join("change.patch"));
    let files: Vec<_> = patch.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
    assert_eq!(files, ["committed.txt", "staged.txt", "untracked.txt"]);
    assert!(!patch.contains("later.txt"));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn no_git_config_alters_the_patch() {
    let project = fixed();
    let plain = project.gate(&["--must-pass=true"]).accepted().result()["patch_sha256"].clone();
    project.sh("git config --global diff.noprefix true; git config diff.external false
                git config core.autocrlf true; git config diff.context 9; git config color.ui always
                git config diff.upper.textconv 'tr a-z A-Z <'; echo '*.py diff=upper' > .git/info/attributes
                sed -i 's/$/\\r/' cart.py");

    assert_eq!(project.gate(&CHECK).proved_by(&[PROOF]).result()["patch_sha256"], plain);
}

#[test]
fn a_patch_file_gives_the_same_verdict_however_it_was_saved() {
    let project = fixed();
    let patch = project.git(&["diff"]);
    let tree = project.gate(&["--must-pass=true"]).result()["tree"].clone();
    project.git(&["checkout", "."]);

    for saved in [
        patch.clone(),
        format!("\u{feff}{}", patch.replace('\n', "\r\n")),
        format!("\n\n{}", patch.trim_end()),
    ] {
        project.write("../change.patch", saved);
        assert_eq!(
            project.gate(&["--must-pass=true", "--patch=../change.patch"]).accepted().result()["tree"],
            tree
        );
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_repository_with_no_commit() {
    let project = fixed();
    project.sh("rm -rf .git; git init -q");

    assert_eq!(project.gate(&CHECK).accepted().result()["tests"]["passed"], 3);
}

#[test]
fn a_start_in_a_subfolder_runs_the_check_there() {
    let project = Project::new(&[
        ("shop/cart.py", cart::SOURCE),
        ("shop/test_cart.py", cart::TESTS),
        ("test_other.py", "1 / 0"),
    ]);
    project.replace("shop/cart.py", "amount - 10", "amount");

    gate_in(&project, "shop", &CHECK).rejected(&["regression: shop/test_cart.py::test_discount"]);
}

#[test]
fn linked_worktrees_and_shallow_and_sparse_clones() {
    let ways = [
        "git worktree add -q ../other",
        "git clone -q --depth 1 file://$PWD ../other",
        "git clone -q --sparse . ../other",
    ];
    for way in ways {
        let project = cart::project();
        project.write("docs/far.txt", "far");
        project.commit();
        project.sh(way);
        project.write("../other/cart.py", cart::fixed_source());
        project.append("../other/test_cart.py", cart::PROOF);

        let ran = gate_in(&project, "../other", &CHECK);

        ran.proved_by(&[PROOF]);
        assert!(!project.read(ran.receipt().join("change.patch")).contains("far.txt"), "{way}");
    }
}

#[test]
fn a_submodule_is_there_in_trials_and_a_change_inside_it_is_refused() {
    let project = cart::project();
    project.sh("git init -q ../library; cd ../library; echo 1 > data; git add .; git commit -qm one; cd ../project
                git -c protocol.file.allow=always submodule -q add ../library; git commit -qm library");
    cart::fix(&project);
    project
        .gate(&["--check", cart::CHECK, "--must-pass", "test -f library/data"])
        .proved_by(&[PROOF]);

    project.write("library/data", "2");
    project.gate(&CHECK).fails(2, "the submodule library has changes");
}

#[test]
fn files_behind_a_filter_as_with_lfs_reach_trials_as_their_content() {
    let project = cart::project();
    project.sh(
        "git config filter.large.clean 'tr a-z A-Z'; git config filter.large.smudge 'tr A-Z a-z'
                echo '*.bin filter=large' > .gitattributes; echo content > data.bin",
    );
    project.commit();
    cart::fix(&project);

    project.gate(&["--must-pass", "grep content data.bin"]).accepted();
}

#[test]
fn a_check_cannot_change_the_users_refs() {
    for isolation in ["mount", "copy", "in-place"] {
        let project = fixed();
        let before = project.fingerprint();

        let check = "git log -1 && { git tag mine; git stash; git stash pop; true; }";
        project.gate(&["--must-pass", check, "--isolation", isolation]).accepted();

        assert_eq!(project.fingerprint(), before, "{isolation}");
    }
}
