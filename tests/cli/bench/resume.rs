//! Interrupting, resuming, retrying and replaying a run.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::*;
use crate::harness::model::Reply;
use crate::harness::team::wait_until;

/// Stops a benchmark run with `signal` while one instance is still working. Asserts that no
/// container is left, and that the same command then finishes the run.
fn resumes_after(signal: Signal) {
    let bench = Bench::of(["a", "b", "c"]);
    let server = scripted_model([
        ("a", vec![run(FIX), done()]),
        ("b", vec![run("sleep 600"), run(FIX), done()]),
        ("c", vec![done()]),
    ]);
    let run_command = || {
        let mut command = bench.run_command(&server, "--out run --arm run");
        command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null());
        command
    };
    let mut harness = run_command().spawn().unwrap();
    let has_begun = |id: &str| bench.has(format!("run/instances/{id}/1/tape.jsonl"));
    wait_until("two to end", || bench.has("run/instances/c/1/result.json") && has_begun("b"));
    wait_until("the third to sleep", || {
        bench.read("run/instances/b/1/tape.jsonl").contains("sleep")
    });
    bench.run(&server, "--out run --arm run").fails(2, "another process is working in");
    let derived =
        bench.json("run/instances/b/1/images.json")["derived_id"].as_str().unwrap().to_owned();
    let label = bench.sh(&format!("docker inspect -f '{{{{json .Config.Labels}}}}' {derived}"));
    let source = bench.json("run/run.json")["solver"]["source_sha256"].to_string();
    assert!(label.contains(&format!("\"dev.proofmark.source-sha256\":{source}")), "{label}");

    kill_process(Pid::from_child(&harness), signal).unwrap();
    let status = harness.wait().unwrap();
    wait_until("the container to end", || {
        bench.sh(&format!("docker ps -qf ancestor={derived}")).is_empty()
    });

    assert_eq!(status.code(), (signal == Signal::INT).then_some(130));
    assert_eq!(
        bench.bench("report run").outcomes(),
        json!({"a": "submitted", "b": "pending", "c": "no_patch"})
    );
    bench.run(&server, "--out run --arm solve --timeout 2h").fails(2, "differs in its limits, arm");
    // Simulate a harness that was killed just before it wrote the result.
    bench.remove("run/instances/c/1/result.json");
    let resumed = bench.run(&server, "--out run --arm run");
    assert_eq!(
        resumed.exits(0).outcomes(),
        json!({"a": "submitted", "b": "submitted", "c": "no_patch"})
    );
    assert_eq!(resumed.row("b")["earlier_attempts"], json!(["interrupted"]));
    assert_eq!(server.requests().len(), 6);
    assert_eq!(bench.left_in_docker("run"), "");
}

#[test]
fn a_killed_run_leaves_no_container_and_resumes() {
    resumes_after(Signal::KILL);
}

#[test]
fn an_interrupted_run_leaves_no_container_and_resumes() {
    resumes_after(Signal::INT);
}

#[test]
fn only_an_infrastructure_error_is_retried_and_the_report_shows_it() {
    let mut elsewhere = record("image");
    elsewhere["base_commit"] = "0123456789".into();
    let bench = Bench::with([record("credit"), elsewhere, record("idle")]);
    let no_credit = Act::Reply(Reply::error(400, "Your credit balance is too low"));
    let server = scripted_model([
        ("credit", vec![run("true"), no_credit, run(FIX), done()]),
        ("idle", vec![done(), run(FIX), done()]),
    ]);
    let failed = json!({"credit": "infrastructure_error", "image": "infrastructure_error", "idle": "no_patch"});
    for _ in 0..2 {
        let ran = bench.run(&server, "--out run --arm run");
        assert_eq!(ran.exits(1).says("--retry").says("is not at 0123456789").outcomes(), failed);
    }

    let ran = bench.run(&server, "--out run --arm run --retry");

    assert_eq!(
        ran.outcomes(),
        json!({"credit": "submitted", "image": "infrastructure_error", "idle": "no_patch"})
    );
    let (row, last) = (
        ran.says("2 of the instances").row("credit"),
        bench.json("run/instances/credit/2/result.json"),
    );
    assert!(row["earlier_attempts"][0].as_str().unwrap().contains("HTTP 400 Your credit"), "{row}");
    assert!(row["usage"]["cost"].as_f64() > last["usage"]["cost"].as_f64(), "{row}");
}

#[test]
fn a_providers_error_in_the_middle_of_a_stream_is_not_the_solvers() {
    let refusal = Reply::raw(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {\"error\": {\"code\": 402, \"message\": \"Empty\"}}\n\n",
    );
    let server = scripted_model([("late", vec![run(FIX), Act::Reply(refusal)])]);

    let ran = Bench::of(["late"]).run(&server, "--out run --arm run");

    assert_eq!(ran.exits(1).row("late")["detail"], "the provider failed: HTTP 402 Empty");
}

#[test]
fn a_run_stops_when_every_instance_fails_alike() {
    let ids: Vec<_> = (10..30).map(|number| number.to_string()).collect();
    let unnamed = |id: &String| {
        let mut record = record(id);
        // Docker rejects this name as invalid, without contacting a registry.
        record["image"] = "NOT/an/image!".into();
        record
    };
    let bench = Bench::with(ids.iter().map(unnamed));

    bench.run(&model_running(&[]), "--out run").fails(1, "10 instances in a row");

    assert!(
        bench.bench("report run").says("cannot be pulled").result()["outcomes"]["pending"].as_u64()
            >= Some(9)
    );
}

#[test]
fn a_tape_is_replayed_with_no_provider_and_no_key() {
    let (mut bench, recorded) = (Bench::copy_of_graded(), &scores::GRADED.1);
    bench.0.set_env("DEEPSEEK_API_KEY", "");

    let replayed = bench.bench("run --replay solve --out again -j 2");

    assert_eq!(replayed.exits(0).says("a replay of").outcomes(), recorded.outcomes());
    for id in ["fix", "stray", "unproved", "wrong"] {
        let key_figures =
            |ran: &Ran| ["patch_sha256", "usage", "steps"].map(|key| ran.row(id)[key].clone());
        assert_eq!(key_figures(&replayed), key_figures(recorded));
    }
    bench.bench("run --replay solve --out other --subset 1").exits(2).says("cannot be used with");
}

#[test]
fn a_cluster_that_cannot_be_used_is_refused_before_anything_is_stored() {
    let (bench, server) = (Bench::of(["a"]), model_running(&[]));
    let cluster = "--out run --engine kubernetes";

    bench.run(&server, "--out run --namespace mine").fails(2, "for a cluster");
    bench.run(&server, cluster).fails(2, "the relay's pod cannot reach http://127.0.0.1");
    let plan = bench.run(&server, &format!("{cluster} --dry-run")).exits(0).result();

    assert_eq!(plan["engine"], "kubernetes");
    assert!(!bench.has("run"));
}
