//! Tests how `solve` delivers an accepted patch to the working tree or to a branch, also when the
//! user has edited files meanwhile.

use std::fs;

use crate::harness::model::{Server, bash, done, fix, serve};
use crate::harness::{Project, cart};

const PROOF: &str = "test_cart.py::test_quantity";

/// A scripted model that fixes the cart. During each request it writes `content` to `path` in the
/// project, to simulate a user who edits a file while `solve` runs.
fn fixing_while_the_user_writes(project: &Project, path: &str, content: String) -> Server {
    let (path, mut replies) = (project.root.join(path), vec![done(), fix()]);
    let reply = move |_: &_| {
        fs::write(&path, &content).unwrap();
        replies.pop().unwrap()
    };
    Server::respond(reply).unwrap()
}

#[test]
fn the_index_head_stash_and_uncommitted_edits_stay_as_they_were() {
    for isolation in ["mount", "copy", "in-place"] {
        let project = cart::project();
        project.sh("echo 1 > stashed; git stash -qu; echo 1 > staged; git add staged
                    echo 2 >> staged; echo 1 > untracked; echo '# mine' >> .gitignore");
        let before = project.fingerprint();
        let rough =
            "git stash -u; git stash clear; git checkout -qb mine; git stash pop; git tag agent";
        let server = serve([bash("git tag agent"), fix(), bash("git commit -qam work"), done()]);

        let ran = project.solve(&server, &["--isolation", isolation, "--no-apply"]);

        ran.proved_by(&[PROOF]);
        assert_eq!(project.fingerprint(), before);
        let patch = project.read(ran.receipt().join("change.patch"));
        assert_eq!(patch.matches("diff --git").count(), 2, "{patch}");

        let server = serve([bash(rough), bash("git reset --hard; git clean -fd"), done(), done()]);
        project.solve(&server, &["--isolation", isolation]).exits(3);
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn a_tree_that_moved_gets_a_merge_that_is_judged_again() {
    let project = cart::project();
    let server = fixing_while_the_user_writes(
        &project,
        "cart.py",
        format!("{}\n\nVAT = 20\n", cart::SOURCE),
    );

    let ran = project.solve(&server, &[]);

    assert_eq!(ran.proved_by(&[PROOF]).events("merged").len(), 1);
    assert_eq!(project.read("cart.py"), format!("{}\n\nVAT = 20\n", cart::fixed_source()));
    project.proofmark(&["verify", ran.receipt().to_str().unwrap()]).exits(0);
}

#[test]
fn a_merge_that_breaks_a_test_is_rejected() {
    let project = cart::project();
    let test = "import cart\n\ndef test_flat():\n    assert cart.total([(2, 3)]) == 2\n";
    let server = fixing_while_the_user_writes(&project, "test_new.py", test.into());

    project.solve(&server, &[]).rejected(&["regression: test_new.py::test_flat"]);

    assert_eq!(project.read("cart.py"), cart::SOURCE);
}

#[test]
fn a_patch_that_conflicts_is_kept() {
    let project = cart::project();
    let mine = cart::SOURCE.replace("sum(price for", "sum(float(price) for");
    let server = fixing_while_the_user_writes(&project, "cart.py", mine.clone());

    let ran = project.solve(&server, &[]);

    let why = "the patch conflicts with edits made since the run began";
    assert_eq!(ran.exits(5).says(&format!("not applied: {why}")).result()["not_delivered"], why);
    assert_eq!(ran.events("delivered")[0]["delivery"], "kept");
    assert_eq!((project.read("cart.py"), project.read("test_cart.py")), (mine, cart::TESTS.into()));
}

#[test]
fn a_branch_gets_the_patch_alone_with_the_users_identity_and_hooks() {
    let project = cart::project();
    project.sh("echo mine > notes.txt; cd .git/hooks
                printf '#!/bin/sh\\necho Hooked: yes >> \"$1\"' > commit-msg; chmod +x commit-msg");

    project.solve(&serve([fix(), done()]), &["--branch", "fix"]).proved_by(&[PROOF]);

    assert_eq!(project.git(&["status", "--porcelain", "--branch"]), "## main\n?? notes.txt\n");
    assert_eq!(project.git(&["diff", "--name-only", "main", "fix"]), "cart.py\ntest_cart.py\n");
    let commit = project.git(&["log", "-1", "--format=%an %B", "fix"]);
    assert!(
        commit.starts_with(&format!("Tester {}", cart::TASK)) && commit.contains("Hooked: yes"),
        "{commit}"
    );
}

#[test]
fn a_commit_that_a_hook_refuses_leaves_no_branch() {
    let project = cart::project();
    project.sh("cd .git/hooks; printf '#!/bin/sh\\necho not today; false' > pre-commit; chmod +x pre-commit");
    let before = project.fingerprint();

    project
        .solve(&serve([fix(), done()]), &["--branch", "fix"])
        .exits(5)
        .says("not applied")
        .says("not today");

    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_branch_that_cannot_be_made_is_refused_before_any_work() {
    let (project, server) = (cart::project(), serve([]));

    project.solve(&server, &["--branch", "main"]).fails(2, "already exists");
    project.solve(&server, &["--branch", "main/fix"]).fails(2, "`main` already exists");
    project.solve(&server, &["--branch", "a..b"]).fails(2, "not a valid branch name");

    assert!(server.requests().is_empty());
}

#[test]
fn a_receipt_inside_the_project_is_no_part_of_the_patch() {
    let project = cart::project();

    project.solve(&serve([fix(), done()]), &["--out", "receipt", "--in-place"]).proved_by(&[PROOF]);

    assert!(!project.read("receipt/change.patch").contains("receipt"));
    project.proofmark(&["verify", "receipt"]).exits(0);
    project.append("cart.py", "\n");
    project
        .proofmark(&["verify", "receipt", "--json"])
        .rejected(&["stale_evidence: the working tree"]);
}

#[test]
fn an_ignored_file_is_never_displaced() {
    let project = cart::project();
    project.sh(
        "mkdir conf; echo 1 > conf/a; echo local >> .gitignore; echo mine | tee conf/local local",
    );
    project.commit();
    project.write("../folder.patch", "--- /dev/null\n+++ b/local/a\n@@ -0,0 +1 @@\n+1\n");

    let ran = project.solve(&serve([fix(), bash("rm -r conf; echo 1 > conf"), done()]), &[]);

    ran.says("not applied: conf/local would be overwritten");
    for patch in [ran.receipt().join("change.patch"), "../folder.patch".into()] {
        let args = ["--check=true", "--in-place", "--patch", patch.to_str().unwrap()];
        project.gate(&args).exits(1).says("local would be overwritten");
    }
    assert_eq!(project.sh("cat conf/local local"), "mine\nmine\n");
}

#[test]
fn the_advice_to_apply_a_patch_works_from_a_subfolder() {
    let project = cart::project();
    project.sh("mkdir sub");
    let server = serve([fix(), done()]);
    let mut solving =
        project.with_model(&server, &["solve", "Fix", "--max-steps=1", "--check=pytest .."]);

    let ran = crate::harness::Ran::of(solving.current_dir(project.root.join("sub")));

    let advice = ran.stdout.lines().find_map(|line| line.split_once("finish it by hand: "));
    project.sh(&format!("cd sub; {}", advice.unwrap().1));
    assert_eq!(project.read("cart.py"), cart::fixed_source());
}

#[test]
fn an_earlier_receipt_in_the_same_folder_is_moved_and_not_lost() {
    let project = cart::project();
    let args = ["--out=../receipt", "--no-apply"];
    project.solve(&serve([fix(), done()]), &args).accepted();

    project.solve(&serve([]), &args).exits(1).says("the earlier one is now in");

    assert!(!project.has("../receipt/verdict.json"));
    assert!(project.sh("cat ~/.local/state/proofmark/runs/*/change.patch").contains("* quantity"));
}
