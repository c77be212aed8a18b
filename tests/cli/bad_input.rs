//! Tests that bad input gets one clear error message with a hint, and changes nothing.

use std::net::TcpListener;

use crate::harness::model::{bash, done, serve, told};
use crate::harness::{Project, Ran, cart};

#[test]
fn a_folder_that_is_no_repository() {
    let project = Project::folder();

    project.solve(&serve([]), &[]).fails(2, "is not in a git repository");
    project.gate(&["--check", "true"]).fails(2, "is not in a git repository");

    assert_eq!(project.sh("ls -A . ~"), format!(".:\n\n{}:\n.gitconfig\n", project.home.display()));
}

#[test]
fn an_environment_that_git_does_not_ignore() {
    let project = cart::project();
    project.write("env/pyvenv.cfg", "");
    project.sh("mkdir env/lib && cd env/lib && seq 200 | xargs touch");

    project.gate(&[]).fails(2, "env holds 201 files of installed packages").says("`env/`");

    project.run([bash("touch made")]).0.exits(0);
    project.proofmark(&["undo"]).exits(0);
    assert!(!project.has("made"));

    project.write(".git/info/exclude", "env/\n");
    project.gate(&["--check", "true"]).exits(3).says("empty_diff");
}

#[test]
fn no_model() {
    for command in ["solve", "run", "-p"] {
        let ran = cart::project().proofmark(&[command, cart::TASK]);

        ran.fails(2, "no model is configured").says("DEEPSEEK_API_KEY");
    }
}

#[test]
fn an_unreachable_server() {
    let project = cart::project();
    let before = project.fingerprint();
    let closed =
        format!("http://{}/v1", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());

    let ran = project.proofmark(&[
        "solve",
        cart::TASK,
        "--check=true",
        "--model=local/x",
        "--base-url",
        &closed,
        "--out=receipt",
        "--json",
    ]);

    assert_eq!(ran.fails(1, "cannot reach").result()["type"], "error");
    assert_eq!(project.fingerprint(), before);
    assert!(!project.has("receipt"));
}

#[test]
fn an_empty_task() {
    let project = cart::project();
    project.write("../task.md", "\u{feff}\r\n \r\n");

    for args in [&["solve"][..], &["solve", " \n"], &["solve", "--task-file", "../task.md"]] {
        project.proofmark(args).fails(2, "the task is empty");
    }
    project.proofmark(&["run"]).fails(2, "the prompt is empty");
}

#[test]
fn a_task_file_that_cannot_be_used() {
    let project = cart::project();
    project.write("../utf16.md", b"\xff\xfeF\0i\0x\0");

    for (file, problem) in [
        ("../utf16.md", "not UTF-8"),
        ("missing", "cannot be read"),
        ("/dev/zero", "over the limit"),
    ] {
        project.proofmark(&["solve", "--task-file", file]).fails(2, problem);
    }
}

#[test]
fn a_task_file_as_an_editor_saves_it_reads_as_a_clean_one() {
    let (project, server) = (cart::project(), serve([done(), done()]));
    project.write("../task.md", "\u{feff}\r\nFix {checks}\r\nnow\r\n");

    Ran::of(&mut project.with_model(&server, &["solve", "--task-file=../task.md", "--check=true"]))
        .exits(3);

    assert!(told(&server, "user")[0].ends_with("# Task\n\nFix {checks}\nnow"));
}

#[test]
fn a_gate_with_no_check() {
    let project = Project::new(&[("notes.txt", "one")]);
    project.write("notes.txt", "two");
    let before = project.fingerprint();

    project.gate(&["--out", "receipt"]).fails(2, "no check");
    project.gate(&["--check", " "]).fails(2, "a check is empty");

    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_receipt_folder_that_holds_other_files() {
    let project = cart::project();

    project.gate(&["--check=true", "--out=."]).fails(2, "holds files that are not a receipt's");
}

#[test]
fn a_cost_limit_with_no_price() {
    cart::project().solve(&serve([]), &["--max-cost=1"]).fails(2, "has no known price");
}

#[test]
fn a_base_or_a_patch_that_does_not_fit() {
    let project = cart::project();
    project.write("../other.patch", "--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-one\n+two\n");

    project.gate(&["--check=true", "--base=nowhere"]).fails(2, "`nowhere` is not a commit");
    project.gate(&["--check=true", "--patch=../other.patch"]).fails(1, "the patch does not apply");
    project.gate(&["--check=true", "--patch=cart.py"]).fails(1, "the patch does not apply");
}

#[test]
fn a_mistyped_check_costs_no_request() {
    let server = serve([]);

    cart::project()
        .solve(&server, &["--check", "pytets -q"])
        .fails(2, "`pytets`, which is not on PATH");

    assert!(server.requests().is_empty());
}
