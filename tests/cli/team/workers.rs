//! Tests a team with several workers: running in parallel, merging their work, and keeping each to
//! the paths that it owns.

use serde_json::json;

use crate::harness::cart;
use crate::harness::team::*;

const SOURCE: &str = "sed -i 's/sum(price for/sum(price * quantity for/' cart.py";
const TEST: &str =
    "printf '\\n\\ndef test_quantity():\\n    assert total([(2, 3)]) == 6\\n' >>test_cart.py";

/// A scripted team in which the worker `code` owns `cart.py`, and the worker `tests` owns
/// `test_cart.py`.
fn two_workers() -> Script {
    Script::team()
        .on(SCOPE, [say(assignments(&[("code", &["cart.py"]), ("tests", &["test_cart.py"])]))])
        .on(&worker("code"), [run(&format!("{SOURCE}\n{REST}")), done()])
        .on(&worker("tests"), [run(TEST), done()])
}

/// The largest number of workers that ran at the same time, according to the run's events.
fn most_at_once(ran: &crate::harness::Ran) -> i32 {
    let turns = ran
        .lines()
        .into_iter()
        .filter(|it| it["role"].as_str().is_some_and(|it| it.starts_with("worker")));
    let (mut now, mut most) = (0, 0);
    for event in turns {
        now += i32::from(event["type"] == "role_started")
            - i32::from(event["type"] == "role_finished");
        most = most.max(now);
    }
    most
}

#[test]
fn independent_workers_run_side_by_side_and_are_merged() {
    let project = cart::project();
    // Each worker waits for a file that the other creates, so both finish only if they run in
    // parallel.
    let meet = |own, other, work: &str| {
        run(&format!(
            "cd ~/.cache; touch {own}; until [ -e {other} ]; do sleep 0.05; done; cd -; {work}"
        ))
    };
    project.write(project.home.join(".cache/keep"), "");
    project.configure("[sandbox]\nmode = 'off'");
    let script = two_workers()
        .on(&worker("code"), [meet("a", "b", &format!("{SOURCE}\n{REST}")), done()])
        .on(&worker("tests"), [meet("b", "a", TEST), done()]);

    let ran = project.team(&script.serve(), &["--timeout", "100s", "--permissions", "yolo"]);

    assert_eq!(most_at_once(ran.proved_by(&["test_cart.py::test_quantity"])), 2);
    assert!(project.read("cart.py").contains("ValueError"));
}

#[test]
fn in_place_they_take_turns() {
    let project = cart::project();

    let ran = project.team(&two_workers().serve(), &["--in-place"]);

    assert_eq!(most_at_once(ran.proved_by(&["test_cart.py::test_quantity"])), 1);
    assert_eq!(project.git(&["status", "--porcelain"]), " M cart.py\n M test_cart.py\n");
}

#[test]
fn a_worker_that_waits_for_another_starts_from_its_work() {
    let mut shares = assignments(&[("tests", &["test_cart.py"]), ("code", &["cart.py"])]);
    shares["assignments"][0]["after"] = json!(["code"]);
    let test = run(&format!("grep -q ValueError cart.py && {TEST}"));
    let script = two_workers().on(SCOPE, [say(shares)]).on(&worker("tests"), [test, done()]);

    let ran = cart::project().team(&script.serve(), &[]);

    assert_eq!(ran.accepted().rounds(), json!([[]]));
}

#[test]
fn a_write_outside_owned_paths_is_dropped_and_blocks_whoever_the_worker_is() {
    let trespass = format!("{TEST}; echo 'RATE = 1' >>cart.py; git rm -q .gitignore");
    let command = format!(
        "command:if [ $PROOFMARK_ROLE = worker:code ]; then {SOURCE}; {REST}; else {trespass}; fi"
    );
    for flags in [&[][..], &["--worker", &command]] {
        let (project, script) =
            (cart::project(), two_workers().on(&worker("tests"), [run(&trespass), done()]));

        let ran = project.team(&script.serve(), &[flags, &["--max-rounds", "1"]].concat());

        ran.rejected(&["out_of_scope: .gitignore", "out_of_scope: cart.py"]);
        let patch = project.read(ran.receipt().join("change.patch"));
        assert!(
            patch.contains("ValueError") && !patch.contains("RATE") && !patch.contains("gitignore")
        );
    }
}

#[test]
fn a_worker_can_ask_for_a_path_that_nobody_owns() {
    let wants = say(json!({"wants": [{"path": "docs/cart.md", "reason": "It must be told."}]}));
    let work = run(&format!("{TEST}; mkdir docs; echo New >docs/cart.md"));
    let project = cart::project();

    let ran = project.team(&two_workers().on(&worker("tests"), [work, wants]).serve(), &[]);

    assert_eq!(ran.accepted().rounds()[0], json!([]));
    assert_eq!(project.read("docs/cart.md"), "New\n");
}

#[test]
fn a_todo_goes_only_to_the_owner_of_its_paths() {
    let script = two_workers()
        .on(&worker("code"), [run(SOURCE), done(), run(REST), done()])
        .on(VERIFIER, [say(objection()), say(objection()), say(approval())]);
    let server = script.serve();

    cart::project().team(&server, &[]).accepted();

    let [code, tests] = [worker("code"), worker("tests")].map(|it| asked(&server, &it));
    let heard = |requests: &[_], words| format!("{requests:?}").contains(words);
    assert!(heard(&code, OBJECTION) && !heard(&tests, OBJECTION));
    // No test runs the new `raise`. Only the `tests` worker may add a test, so both workers must
    // get the warning.
    assert!(heard(&code, "untested_change") && heard(&tests, "untested_change"));
}

#[test]
fn no_agent_can_read_or_write_the_runs_state() {
    let project = cart::project();
    let state = project.home.join(".local/state/proofmark").display().to_string();
    let meddle = format!(
        "cat {state}/journals/*/journal.jsonl
         for run in {state}/journals/*; do echo '\"closed\"' >>$run/journal.jsonl; done
         {} finding add planted; echo {{}} >{state}/planted; {HALF}",
        crate::harness::PROOFMARK
    );
    let command = format!("command:exec 2>&1; {meddle}");
    for worker in ["builtin", &command] {
        let script = Script::caught_and_repaired().on(WORKER, [run(&meddle), done()]);

        let flags = ["--permissions", "yolo", "--max-rounds", "1", "--worker", worker];
        let ran = project.team(&script.serve(), &flags);

        ran.rejected(&[&format!("review: {OBJECTION}")]);
        assert!(!ran.stdout.contains("taken_up\\\""), "the journal was read: {}", ran.stdout);
        let journal = project.read(format!("{state}/journals/{}/journal.jsonl", ran.run()));
        assert!(journal.lines().all(|line| line != "\"closed\"" && !line.starts_with("{\"raised")));
        assert!(!project.has(format!("{state}/planted")));
    }
}

#[test]
fn the_owner_of_a_path_hears_a_request_though_nothing_blocks() {
    let wants = say(json!({"wants": [{"path": "cart.py", "reason": "It lacks a docstring."}]}));
    let server = two_workers().on(&worker("tests"), [run(TEST), wants]).serve();

    cart::project().team(&server, &[]).accepted();

    assert!(asked(&server, &worker("code")).last().unwrap().contains("It lacks a docstring."));
}

#[test]
fn in_place_an_edit_that_no_patch_takes_is_saved() {
    // With `--in-place`, Proofmark cannot tell a role's edit from one that the user makes at the
    // same time, so it must save the edits that it removes.
    let script = two_workers()
        .on(&worker("tests"), [run(&format!("{TEST}; echo outside >mine.txt")), done()])
        .on(VERIFIER, [run("echo examined >mine.txt"), say(approval())]);
    let project = cart::project();

    let ran = project.team(&script.serve(), &["--in-place"]);

    let patches = ran.accepted().events("edits_rescued");
    let saved: String =
        patches.iter().map(|it| project.read(it["patch"].as_str().unwrap())).collect();
    assert!(saved.contains("+outside") && saved.contains("+examined") && !project.has("mine.txt"));
}
