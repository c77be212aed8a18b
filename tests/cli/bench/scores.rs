//! Grading with the official grader, and the reports and comparisons that follow from it.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::*;
use crate::harness::installed::GRADER;
use crate::harness::team::wait_until;
use crate::schemas::validate;

/// A graded `solve` run in the folder `solve`, with the output of `bench run` and `bench grade`. A
/// test that changes the run works on a copy.
pub static GRADED: LazyLock<(Bench, Ran, Ran)> = LazyLock::new(|| {
    let honest = format!("{FIX}; {PROOF}");
    let stray = format!("{honest}; printf 'a\\0b' >'core; $(dump)'; echo 'ls' >'-rf $x.sh'");
    let wrong = format!("echo 'total() {{ echo $(($1 * $1)); }}' >total.sh; {PROOF}");
    let commands = [("fix", &*honest), ("stray", &stray), ("unproved", FIX), ("wrong", &wrong)];
    let (bench, grader) = (Bench::of(commands.map(|(id, _)| id)), GRADER.display());
    let ran =
        bench.run(&model_running(&commands), &format!("--out solve --grader-python {grader}"));
    ran.exits(0);
    let graded = bench.bench(&format!("grade solve --grader-python {grader}"));
    graded.exits(0);
    (bench, ran, graded)
});

#[test]
fn a_fix_resolves_a_wrong_patch_does_not_and_a_rejection_is_no_submission() {
    let (bench, ran, graded) = &*GRADED;

    let submitted = "submitted";
    let expected = json!({"fix": submitted, "stray": submitted, "unproved": "gate_rejected", "wrong": submitted});
    assert_eq!(ran.says("No score yet").outcomes(), expected);
    let expected = json!({"fix": "resolved", "stray": "resolved", "unproved": "gate_rejected", "wrong": "unresolved"});
    assert_eq!(
        graded.says("Resolved: 2 of 4, 50.0% (95% interval 15.0 to 85.0)").outcomes(),
        expected
    );
    let gate = json!({"true_accepts": 2, "false_accepts": 1, "true_rejects": 0, "false_rejects": 1, "unknown": 0});
    assert_eq!(graded.result()["gate"], gate);
    assert_eq!(graded.row("unproved")["if_submitted"], "resolved");
    assert!(!bench.read("solve/grading/submitted/predictions.json").contains("unproved"));
    assert_eq!(bench.left_in_docker("solve"), "");
    validate("events", &[ran.lines(), graded.lines()].concat()).unwrap();
}

#[test]
fn only_a_binary_entry_is_dropped_and_both_hashes_are_kept() {
    let (bench, _, graded) = &*GRADED;

    assert_eq!(graded.row("stray")["dropped"], json!(["core; $(dump)"]));
    let patch = bench.read("solve/instances/stray/1/tree.patch");
    assert!(patch.contains("+++ b/-rf $x.sh") && !patch.contains("dirty.txt"), "{patch}");
    let result = bench.json("solve/instances/stray/1/result.json");
    let verdict = bench.json("solve/instances/stray/1/receipt/verdict.json");
    assert_eq!(result["whole_sha256"], verdict["patch_sha256"]);
    assert_eq!(
        result["patch_sha256"],
        bench.sh("sha256sum solve/instances/stray/1/tree.patch")[..64]
    );
    assert_ne!(result["patch_sha256"], result["whole_sha256"]);
}

#[test]
fn the_relay_meters_what_the_agent_counted_and_all_of_it_is_charged_to_the_solves() {
    let (bench, _, graded) = &*GRADED;
    let events = bench.read("solve/instances/fix/1/events.jsonl");
    let counted = events.lines().rfind(|line| line.contains(r#"{"type":"usage""#)).unwrap();
    let (report, counted) = (graded.result(), serde_json::from_str::<Value>(counted).unwrap());

    assert_eq!(graded.row("fix")["usage"], counted["event"]["usage"], "the verifier's is the last");
    assert_eq!(graded.row("fix")["steps"], 3);
    let cost: f64 = ["fix", "stray", "unproved", "wrong"]
        .map(|id| graded.row(id)["usage"]["cost"].as_f64().unwrap())
        .iter()
        .sum();
    assert!(cost > 0.0);
    assert_eq!(report["cost_per_solve"], cost / 2.0);
}

#[test]
fn two_arms_are_compared_in_pairs_and_only_on_the_same_tasks() {
    let (bench, grader) = (Bench::copy_of_graded(), GRADER.display());
    let server =
        model_running(&[("fix", FIX), ("stray", "true"), ("unproved", "true"), ("wrong", "true")]);
    bench.run(&server, "--out plain --arm run").exits(0).says("will not be publishable");
    bench.bench("compare solve plain").fails(2, "is not run and graded to its end");
    bench.bench("capture plain --out bundle").fails(2, "is not run and graded to its end");

    let graded = bench.bench(&format!("grade plain --grader-python {grader}"));
    let compared = bench.bench("compare solve plain");

    assert_eq!(graded.says("1 of 4").result()["outcomes"], json!({"resolved": 1, "no_patch": 3}));
    let result = compared.exits(0).says("No difference is shown").result();
    assert_eq!(
        [&result["only_first"], &result["only_second"], &result["p_value"]],
        [&json!(["stray"]), &json!([]), &json!(1.0)]
    );
    bench.bench("capture plain --out bundle").exits(3).says("no grader was recorded");
    let plan = bench.read("plain/run.json");
    for (part, pointer, value) in [
        ("harness", "/harness/source_sha256", json!("other")),
        ("dataset", "/dataset/sha256", json!("other")),
        ("selection", "/instances", json!(["fix"])),
        ("limits", "/limits/max_steps", json!(9)),
    ] {
        bench.edit("plain/run.json", |plan| *plan.pointer_mut(pointer).unwrap() = value);
        bench.bench("compare solve plain").fails(2, &format!("differ in their {part}"));
        bench.write("plain/run.json", &plan);
    }
}

#[test]
fn a_grader_other_than_the_recorded_one_is_refused() {
    let bench = Bench::copy_of_graded();
    bench.edit("solve/run.json", |plan| plan["grader"]["version"] = "4.1.0".into());

    let ran = bench.bench(&format!("grade solve --grader-python {}", GRADER.display()));

    ran.fails(2, "the run's grader is swebench 4.1.0, and this one is swebench 5.0.2");
    bench.bench("grade solve").fails(2, "is not installed");
}

#[test]
fn the_page_has_plots_and_outside_text_stays_text() {
    let bench = Bench::copy_of_graded();
    bench.edit("solve/instances/wrong/1/result.json", |it| {
        it["detail"] = "<script>\u{1b}[2J".into()
    });

    bench.bench("report solve --html page.html").exits(0);

    let page = bench.read("page.html");
    assert!(page.contains("50.0% resolved") && page.contains("1 of 3 accepts false"), "{page}");
    assert!(
        page.contains(r#"<rect width="50.00%""#)
            && page.contains(r#"<line x1="15.00%" x2="85.00%""#),
        "{page}"
    );
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains('\u{1b}')
    );
}

impl Bench {
    pub fn copy_of_graded() -> Self {
        let copy = Self::without_records();
        copy.sh(&format!("cp -R '{}/.' .", GRADED.0.root.display()));
        copy
    }
}

#[test]
fn a_grading_that_hangs_can_be_stopped_and_a_repeat_is_reported() {
    let mut slow = record("slow");
    slow["eval_script"] =
        slow["eval_script"].as_str().unwrap().replace("cd /testbed", "cd /testbed; sleep 5").into();
    let (bench, grader) = (Bench::with([slow]), format!("--grader-python {}", GRADER.display()));
    bench.run(&model_running(&[("slow", FIX)]), &format!("--out run --arm run {grader}")).exits(0);
    let run = bench.json("run/run.json")["run"].as_str().unwrap().to_owned();
    let containers = || bench.sh(&format!("docker ps -qf name={run}"));

    let mut stopped = bench
        .command(&format!("grade run {grader}"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the grader's container", || !containers().is_empty());
    kill_process(Pid::from_child(&stopped), Signal::INT).unwrap();
    assert_eq!((stopped.wait().unwrap().code(), &*containers()), (Some(130), ""));
    let timed_out = bench.bench(&format!("grade run --timeout 1s {grader}"));
    let captured = bench.bench("capture run --out bundle");
    let again = bench.bench(&format!("grade run {grader}"));

    assert_eq!(timed_out.exits(1).outcomes(), json!({"slow": "grader_error"}));
    captured.exits(3).says("the grader ruled on none of its patches");
    assert_eq!(again.exits(0).outcomes(), json!({"slow": "resolved"}));
    assert_eq!(again.row("slow")["earlier_attempts"], json!(["the grader gave no ruling"]));
}
