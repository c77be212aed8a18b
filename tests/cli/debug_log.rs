//! Tests the debug log that `PROOFMARK_LOG` turns on.

use crate::harness::model::{done, fix, serve};
use crate::harness::{Project, cart};

/// The cart project, with an uncommitted change that breaks `test_discount`.
fn broken() -> Project {
    let project = cart::project();
    project.replace("cart.py", "- 10", "- 20");
    project
}

#[test]
fn the_log_explains_a_verdict_and_is_off_by_default() {
    let mut project = broken();
    let silent = project.gate(&[]);
    project.set_env("PROOFMARK_LOG", "DEBUG");

    let logged = project.gate(&[]);

    assert!(!silent.stderr.contains("DEBUG"), "{silent}");
    logged.rejected(&["regression: test_cart.py::test_discount"]);
    let log: Vec<_> =
        logged.stderr.lines().filter(|line| line.contains(" DEBUG proofmark")).collect();
    for fact in ["pytest", "cart.py", "candidate", "test_discount", "regression"] {
        assert!(log.iter().any(|line| line.contains(fact)), "no {fact} in {log:#?}");
    }
}

#[test]
fn a_log_file_in_the_repository_is_private_and_no_part_of_the_change() {
    for isolation in ["mount", "copy", "in-place"] {
        let mut project = cart::project();
        project.set_env("PROOFMARK_LOG", "debug.txt");

        let ran = project.solve(&serve([fix(), done()]), &["--isolation", isolation]);

        ran.accepted().warns(&[]);
        assert!(!ran.stderr.contains("DEBUG") && !ran.stderr.contains("merge"), "{ran}");
        assert!(!project.read(ran.receipt().join("change.patch")).contains("debug.txt"));
        let log = project.read("debug.txt");
        assert!(log.contains("Proofmark started") && log.contains("repair policy"), "{log}");
        assert_eq!(project.sh("stat -c %a debug.txt"), "600\n");
    }
}

#[test]
fn the_log_holds_no_secret_and_no_control_code() {
    let (mut project, secret) = (broken(), "hunter2-4f9a8c1e7b");
    project.set_env("SHOP_API_TOKEN", secret);
    project.set_env("PROOFMARK_LOG", project.beside("log"));

    project.sh("echo .env >> .git/info/exclude; echo DB_TOKEN=kettle-7c1d93be02 > .env");

    let arguments = "kettle-7c1d93be02 db://me:sunshine@db '\x1b]0;title\x07'";
    project.gate(&["--check", &format!("true {secret} {arguments}")]).exits(0);

    let log = project.read(project.beside("log"));
    assert!(log.contains("[redacted SHOP_API_TOKEN]"), "{log}");
    assert!(!log.contains("kettle") && !log.contains("sunshine"), "{log}");
    assert!(!log.contains(secret) && !log.contains(['\x1b', '\x07']), "{log}");
}

#[test]
fn a_log_file_that_cannot_be_written_is_named() {
    let mut project = broken();
    project.set_env("PROOFMARK_LOG", "no/such/folder");

    let ran = project.gate(&[]);

    ran.rejected(&["regression: test_cart.py::test_discount"]);
    assert!(ran.stderr.contains("The log file no/such/folder cannot be written"), "{ran}");
}
