//! Tests the gate on staged changes: through `gate --staged`, as a git pre-commit hook, and under
//! the real `pre-commit` tool.

use super::{SOURCE_TREE, break_discount, install_in, receipts};
use crate::harness::installed::PROTOCOLS;
use crate::harness::{Project, Ran, cart};

const REGRESSION: &str = "regression: test_cart.py::test_discount";

fn commit(project: &Project, flags: &[&str]) -> Ran {
    Ran::of(project.program("git").args(["commit", "-m", "Work"]).args(flags))
}

/// Installs `proofmark hook pre-commit` directly in `.git/hooks`, without the `pre-commit` tool.
fn use_plain_hook(project: &Project, flags: &str) {
    project.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\nexec proofmark hook pre-commit {flags}"),
    );
    project.sh("chmod +x .git/hooks/pre-commit");
}

#[test]
fn pre_commit_refuses_a_regression_and_passes_a_partly_staged_fix() {
    let definition =
        std::fs::read_to_string(format!("{SOURCE_TREE}/.pre-commit-hooks.yaml")).unwrap();
    let hooks = Project::new(&[(".pre-commit-hooks.yaml", &definition)]);
    let revision = hooks.git(&["rev-parse", "HEAD"]);
    let mut project = cart::project();
    let config = format!(
        "repos:\n- repo: {}\n  rev: '{}'\n  hooks:\n  - id: proofmark\n    args: [--proof, required]\n",
        hooks.root.display(),
        revision.trim()
    );
    project.write(".pre-commit-config.yaml", config);
    install_in(&mut project, &[]);
    Ran::of(project.program(PROTOCOLS.join("pre-commit")).arg("install")).exits(0);

    break_discount(&project);
    let before = project.fingerprint();
    commit(&project, &["--all"]).exits(1).says(REGRESSION);
    assert_eq!(project.fingerprint(), before);

    cart::fix(&project);
    project.git(&["add", "."]);
    break_discount(&project);
    commit(&project, &[]).exits(0).says("red to green");
    assert_eq!(project.git(&["show", "HEAD:cart.py"]), cart::fixed_source());
    assert!(project.read("cart.py").contains("- 20"));

    commit(&project, &["--amend"]).exits(0).says("Nothing is staged");
    project.git(&["rm", "-qf", "cart.py"]);
    commit(&project, &[]).exits(1).says("Rejected");
}

#[test]
fn the_index_that_git_names_is_the_one_that_is_judged() {
    let mut project = cart::project();
    install_in(&mut project, &[]);
    use_plain_hook(&project, "");
    break_discount(&project);
    project.git(&["add", "cart.py"]);
    project.write("cart.py", cart::SOURCE);
    project.append("test_cart.py", "\n# A note.\n");
    project.write("test_untracked.py", "def test_new():\n    assert False\n");

    project.gate(&["--staged"]).rejected(&[REGRESSION]);
    commit(&project, &[]).exits(1).says(REGRESSION);
    commit(&project, &["test_cart.py"]).exits(0).says("Accepted");

    project.git(&["worktree", "add", "-q", "../linked"]);
    project.replace("../linked/cart.py", "- 10", "- 20");
    let linked = Ran::of(project.program("git").args(["-C", "../linked", "commit", "-am", "Work"]));
    linked.exits(1).says(REGRESSION);
}

#[test]
fn a_first_commit_is_judged_and_its_checks_cannot_reach_the_index() {
    let mut project = cart::project();
    install_in(&mut project, &[]);
    project.sh("rm -rf .git; git init -q; git add .");
    use_plain_hook(&project, "--check 'pytest -q' --must-pass 'git read-tree --empty'");

    commit(&project, &["--all"]).exits(0).says("Accepted");

    assert_eq!((project.git(&["status", "--porcelain"]).as_str(), receipts(&project)), ("", 1));
}
