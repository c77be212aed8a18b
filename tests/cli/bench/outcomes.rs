//! The outcome for each way in which an arm's command can end. Anything but a clear submission or
//! rejection is an error.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::harness::model::Reply;

/// A shell script to pass as `--solver`. It wraps the real Proofmark and simulates the fault that
/// the instance's id names, such as an exit code that contradicts the verdict.
const FAULTY_SOLVER: &str = r#"#!/bin/sh
real=/opt/proofmark/bin/attendant receipt=/opt/proofmark/receipt
[ "$1" = __identify ] && exec HARNESS "$1"
[ "$1" = solve ] || exec $real "$@"
task=$(cat)
solve() { echo "$task" | $real "$@"; }
case $task in
*'<no-verdict>'*) exit 3 ;;
*'<accepted-with-no-verdict>'*) sed -i 's/+/*/' total.sh && exit 0 ;;
*'<stale>'*) solve "$@" >/dev/null; exit 3 ;;
esac
solve "$@"
case $task in
*'<malformed>'*) echo '{' >$receipt/verdict.json; exit 3 ;;
*'<edited-later>'*) echo '# more' >>total.sh ;;
*'<rejection-as-pass>'*) exit 0 ;;
*'<pass-as-rejection>'*) exit 3 ;;
*'<other-exit>'*) exit 1 ;;
*'<killed>'*) kill -9 $$ ;;
*'<no-git>'*) rm -r .git ;;
esac
"#;

#[test]
fn solve_fails_closed() {
    let honest = format!("{FIX}; {PROOF}");
    let cases = [
        ("no-verdict", "", "verdict_error", "exit 3 came with no verdict"),
        ("accepted-with-no-verdict", "", "verdict_error", "exit 0 came with no verdict"),
        ("stale", "true", "verdict_error", "the verdict is another run's"),
        ("malformed", "true", "verdict_error", "the receipt is damaged: verdict.json was changed"),
        (
            "edited-later",
            &honest,
            "verdict_error",
            "the tree does not hold the patch that the verdict names",
        ),
        ("rejection-as-pass", "true", "verdict_error", "the verdict goes against exit 0"),
        ("pass-as-rejection", &honest, "verdict_error", "the verdict goes against exit 3"),
        ("other-exit", &honest, "solver_error", "exit 1"),
        ("killed", "true", "solver_error", "killed by signal 9"),
        ("no-git", &honest, "patch_error", "git "),
    ];
    let bench = Bench::of(cases.map(|case| case.0));
    bench.write("solver", FAULTY_SOLVER.replace("HARNESS", PROOFMARK));
    std::fs::set_permissions(bench.root.join("solver"), PermissionsExt::from_mode(0o755)).unwrap();

    let ran = bench
        .run(&model_running(&cases.map(|case| (case.0, case.1))), "--out run --solver ./solver");

    for (id, _, outcome, detail) in cases {
        let row = ran.exits(0).row(id);
        assert_eq!(
            (&row["outcome"], &row["patch_sha256"]),
            (&json!(outcome), &Value::Null),
            "{row}"
        );
        assert!(row["detail"].as_str().unwrap().starts_with(detail), "{row}");
    }
    assert_eq!(
        (&ran.result()["complete"], &ran.result()["resolved"]["of"]),
        (&json!(true), &json!(10))
    );
}

/// Runs three instances that make the fix and then each reach a different limit. Returns the reports
/// of the run with the time limit, and of the run with the step and cost limits. The runs are
/// separate so that a slow machine cannot reach the time limit before one of the others.
fn at_limits(arm: &str) -> (Bench, Ran, Ran) {
    let forever = format!(
        "{FIX}; (setsid sh -c 'while :; do echo line >>log; usleep 9000; done' &); sleep 600"
    );
    let expensive = Reply::calls(&"word ".repeat(40_000), [("bash", json!({"command": FIX}))]);
    let acts = [
        ("time", vec![run(&forever)]),
        ("steps", vec![run(FIX)]),
        ("cost", vec![Act::Reply(expensive)]),
    ];
    let (bench, server) = (Bench::of(["time", "steps", "cost"]), scripted_model(acts));
    let timed =
        bench.run(&server, &format!("--out timed --instance time --arm {arm} --timeout 20s"));
    let limits = "--max-steps 3 --max-cost 0.05";
    let ran = bench.run(&server, &format!("--out run --instance steps,cost --arm {arm} {limits}"));
    for (ran, limit) in [(&timed, "time"), (&ran, "steps"), (&ran, "cost")] {
        assert_eq!(ran.exits(0).row(limit)["limit"], limit, "{ran}");
    }
    assert_eq!([&ran.row("steps")["steps"], &ran.row("cost")["steps"]], [3, 1]);
    for request in server.requests() {
        let prompt = json!(request["messages"].as_array().unwrap()[..2]).to_string();
        assert!(!prompt.contains("0.05") && !prompt.contains("20s"), "{prompt}");
    }
    (bench, timed, ran)
}

#[test]
fn for_solve_a_limit_is_an_error() {
    let (_, timed, ran) = at_limits("solve");

    assert_eq!(timed.result()["outcomes"], json!({"limit_error": 1}));
    assert_eq!(ran.result()["outcomes"], json!({"limit_error": 2}));
}

#[test]
fn for_run_what_is_left_at_a_limit_is_submitted_and_labelled() {
    let (bench, timed, ran) = at_limits("run");

    assert_eq!(timed.says("1 time").result()["outcomes"], json!({"submitted": 1}));
    assert_eq!(ran.says("1 steps, 1 cost").result()["outcomes"], json!({"submitted": 2}));
    let patch = bench.read("timed/instances/time/1/tree.patch");
    assert!(patch.contains("+++ b/log") && patch.contains("$1 * $2"), "{patch}");
}

#[test]
fn nothing_is_tidied_and_a_patch_that_does_not_apply_is_an_error() {
    let litter = "mkdir -p build __pycache__; echo a >build/out.txt; echo b >__pycache__/x.txt; echo c >ignored
                  echo d >repro.sh; git add repro.sh; git -c user.name=a -c user.email=a@b.c commit -qm x
                  printf 'caf\\351\\n' >latin.txt; echo e >>dirty.txt";
    let acts = [
        ("litter", vec![run(litter), run("sh -c \"$UNKNOWN\""), done()]),
        ("binary", vec![run("printf '\\0' >blob"), done()]),
        ("tangled", vec![run("rm logo.bin; mkdir logo.bin; echo >logo.bin/text"), done()]),
        ("refused", vec![run(FIX), Act::Reply(Reply::error(400, "too strange"))]),
    ];
    let bench = Bench::of(acts.iter().map(|(id, _)| *id));

    let ran = bench.run(&scripted_model(acts), "--out run --arm run");

    let expected = json!({"litter": "submitted", "binary": "no_patch", "tangled": "patch_error", "refused": "solver_error"});
    assert_eq!(ran.exits(0).outcomes(), expected);
    let listed = bench.sh("git apply --numstat run/instances/litter/1/tree.patch");
    assert_eq!(
        listed,
        "1\t0\t__pycache__/x.txt\n1\t0\tbuild/out.txt\n1\t0\tdirty.txt\n1\t0\trepro.sh\n"
    );
    assert_eq!(
        [&ran.row("litter")["dropped"], &ran.row("binary")["dropped"]],
        [&json!(["latin.txt"]), &json!(["blob"])]
    );
    assert_eq!(ran.result()["refusals"], json!({"computed_command": 1}));
    assert!(ran.row("tangled")["detail"].as_str().unwrap().contains("does not apply"), "{ran}");
}
