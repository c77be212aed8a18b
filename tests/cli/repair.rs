//! Tests the repair loop of `solve`, in which the gate's findings go back to the agent, and the
//! limits and signals that end it.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::model::{Reply, bash, done, edit, fix, serve, told, write};
use crate::harness::{Ran, cart};

const PROOF: &str = "test_cart.py::test_quantity";

fn break_the_discount() -> Reply {
    bash("sed -i 's/amount - 10/amount - 20/' cart.py")
}

#[test]
fn a_false_claim_goes_back_and_the_repair_is_applied() {
    for isolation in ["mount", "copy", "in-place"] {
        let project = cart::project();
        let server = serve([done(), fix(), done()]);

        let ran = project.solve(&server, &["--isolation", isolation]);

        ran.proved_by(&[PROOF]).says("applied to your working tree");
        assert!(told(&server, "user")[1].contains("Blocking, empty_diff"));
        assert_eq!(project.git(&["status", "--porcelain"]), " M cart.py\n M test_cart.py\n");
        assert_eq!(project.read(ran.receipt().join("task.md")), cart::TASK);
        project.proofmark(&["verify", ran.receipt().to_str().unwrap()]).exits(0);
    }
}

#[test]
fn a_blocker_goes_back_with_its_failing_output() {
    let project = cart::project();
    let server =
        serve([fix(), break_the_discount(), done(), edit("cart.py", "- 20", "- 10"), done()]);

    project.solve(&server, &[]).proved_by(&[PROOF]);

    let repair = &told(&server, "user")[1];
    assert!(repair.contains("regression: test_cart.py::test_discount"), "{repair}");
    assert!(repair.contains("assert 80 == 90"), "{repair}");
}

#[test]
fn a_round_that_changes_nothing_ends_the_run_and_the_patch_is_kept() {
    for isolation in ["mount", "in-place"] {
        let project = cart::project();
        let before = project.fingerprint();
        let server = serve([fix(), break_the_discount(), done(), done()]);

        let ran = project.solve(&server, &["--isolation", isolation]);

        ran.rejected(&["regression: test_cart.py::test_discount"]).says("changed nothing");
        assert_eq!(project.fingerprint(), before);
        assert!(
            project.read(ran.receipt().join("change.patch")).contains("+    return amount - 20")
        );
    }
}

#[test]
fn rounds_are_bounded() {
    let project = cart::project();
    let server = serve((0..9).flat_map(|_| [bash("echo '# again' >> cart.py"), done()]));

    project.solve(&server, &["--max-rounds", "2"]).rejected(&["no_proof: the patch"]);

    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_warning_goes_back_once() {
    let project = cart::project();
    let stray = |content| write(&[("debug.py", content)]);
    let server = serve([fix(), stray("1"), done(), stray("2"), done()]);

    project.solve(&server, &[]).proved_by(&[PROOF]).warns(&["stray_file: debug.py"]);

    assert_eq!(server.requests().len(), 5);
    assert!(told(&server, "user")[1].contains("Warning, stray_file: debug.py"));
}

#[test]
fn an_accepted_tree_survives_a_limit_while_warnings_are_read() {
    let project = cart::project();
    let server = serve([fix(), write(&[("debug.py", "")]), done()]);

    project.solve(&server, &["--max-steps", "3"]).proved_by(&[PROOF]);
}

#[test]
fn the_agent_can_give_up() {
    let project = cart::project();
    let before = project.fingerprint();
    let server = serve([fix(), Reply::text("CANNOT COMPLETE: the prices are not defined.")]);

    let ran = project.solve(&server, &[]);

    ran.rejected(&["gave_up: the task"]).says("the prices are not defined.");
    assert!(told(&server, "user")[0].contains("CANNOT COMPLETE:"));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn each_limit_keeps_the_work_and_gives_no_verdict() {
    let limits =
        [("steps", "--max-steps=1"), ("time", "--timeout=10s"), ("cost", "--max-cost=0.26")];
    for (limit, flag) in limits {
        let project = cart::project();
        project.configure("price = { input = 0, output = 1000 }");
        let before = project.fingerprint();
        let server = serve([fix(), bash("sleep 600")]);

        let ran = project.solve(&server, &[flag]);

        let result = ran.exits(4).result();
        assert_eq!(result["limit"], limit);
        assert_eq!(project.fingerprint(), before);
        assert!(!ran.receipt().join("verdict.json").exists());
        project
            .gate(&["--check", cart::CHECK, "--patch", result["patch"].as_str().unwrap()])
            .proved_by(&[PROOF]);
    }
}

#[test]
fn the_time_limit_also_cuts_the_gate() {
    let project = cart::project();
    let server = serve([fix(), done()]);

    let ran = project.solve(&server, &["--timeout=3s", "--must-pass", "sleep 600"]);

    assert_eq!(ran.exits(4).result()["limit"], "time");
}

#[test]
fn a_provider_that_fails_costs_no_work() {
    let project = cart::project();
    let server = serve([fix(), Reply::error(402, "no credit")]);

    let ran = project.solve(&server, &["--in-place"]);

    ran.fails(1, "out of credit").says("The work so far is kept in");
    assert!(project.read(ran.receipt().join("change.patch")).contains("price * quantity"));
    assert_eq!(project.read("cart.py"), cart::SOURCE);
}

#[test]
fn a_signal_keeps_the_work_and_restores_the_tree() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = cart::project();
        let before = project.fingerprint();
        let server = serve([fix(), bash("sleep 600")]);
        let mut solving = project.solving(&server, &["--in-place"]);
        let mut child = solving.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut events, mut stdout) =
            (BufReader::new(child.stdout.take().unwrap()), String::new());
        while !stdout.contains("sleep 600") {
            assert_ne!(events.read_line(&mut stdout).unwrap(), 0, "{stdout}");
        }

        kill_process(Pid::from_child(&child), signal).unwrap();

        events.read_to_string(&mut stdout).unwrap();
        let ran = Ran { stdout, ..child.wait_with_output().unwrap().into() };
        assert_eq!(ran.exits(code).result()["message"], "interrupted");
        assert!(project.read(ran.receipt().join("change.patch")).contains("price * quantity"));
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn a_watcher_sees_the_work_and_no_escape_sequence() {
    let project = cart::project();
    let noisy = Reply::calls(
        "Look\x1b]0;owned\x07\x1b[2J",
        [("bash", serde_json::json!({"command": "printf '\\033[2J\\302\\233'; false"}))],
    );
    let server = serve([noisy, fix(), done()]);

    let ran =
        Ran::of(&mut project.with_model(&server, &["solve", cart::TASK, "--check", cart::CHECK]));

    ran.exits(0).says("edit      cart.py").says("red       2 passed, 1 failed").says("k tokens");
    assert!(
        ran.stdout.starts_with("Accepted: proved by 1 test; nobody held the patch to the task\n")
            && ran.stdout.contains("Next: ")
    );
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{ran}");
}

#[test]
fn an_accepted_tree_stands_if_the_work_on_its_warnings_breaks_it() {
    let project = cart::project();
    let server =
        serve([fix(), write(&[("debug.py", "")]), done(), break_the_discount(), done(), done()]);

    let ran = project.solve(&server, &[]);

    assert_eq!(ran.proved_by(&[PROOF]).events("fell_back").len(), 1);
    assert_eq!(project.read("cart.py"), cart::fixed_source());
}

#[test]
fn an_edit_in_a_nested_repository_is_reported_and_proves_nothing() {
    let nested = || {
        serve([
            fix(),
            bash(
                "mkdir -p inner/.git/objects inner/.git/refs; echo ref: refs/heads/a > inner/.git/HEAD; sleep 0.1; echo 1 > inner/file",
            ),
            done(),
        ])
    };

    let private = cart::project().solve(&nested(), &[]);
    assert_eq!(private.accepted().events("edits_left_out")[0]["folder"], "inner");

    cart::project().solve(&nested(), &["--in-place"]).fails(1, "the agent edited inner");
}
