//! Tests `bench run` with an arm (the agent setup being measured) or a suite other than the
//! default: a team with the real Codex, and a task in SWE-bench Pro's format.

use serde_json::json;

use super::*;
use crate::harness::installed::PEERS;
use crate::harness::model::told;
use crate::harness::team::*;

#[test]
fn a_team_with_the_real_codex_as_its_worker_uses_the_relay() {
    let probe = ". ./total.sh; [ $(total 2 5) = 10 ]";
    let requirement = json!({"id": "R1", "kind": "behaviour", "statement": "It multiplies.", "quote": "Make total() multiply"});
    let server = Script::default()
        .on(CONTRACT, [say(json!({"changes_behaviour": true, "requirements": [requirement]}))])
        .on(SCOPE, [say(assignments(&[("all", &["."])]))])
        .on(WORKER, [run(&format!("{FIX}; {PROOF}")), done()])
        .on(
            VERIFIER,
            [say(json!({"coverage": [{"requirement": "R1", "probe": probe}], "objections": []}))],
        )
        .serve();
    let mut bench = Bench::of(["team"]);
    bench.0.set_env("OPENAI_API_KEY", KEY);
    bench.0.set_env("OPENAI_BASE_URL", server.base_url());
    let codex = PEERS.join("codex").display().to_string();

    let ran =
        bench.run(&server, &format!("--out run --arm team --worker codex:gpt-5.5 --codex {codex}"));

    assert_eq!(ran.exits(0).outcomes(), json!({"team": "submitted"}), "{ran}");
    let asked = |model: &str| server.requests().iter().filter(|it| it["model"] == model).count();
    assert_eq!(
        (asked("gpt-5.5"), asked("deepseek-flash"), &ran.row("team")["steps"]),
        (2, 3, &json!(5))
    );
    assert_eq!(
        bench.json("run/instances/team/1/setting.json")["versions"]["codex"],
        "codex-cli 0.169.0"
    );
    assert_eq!(
        ran.result()["plan"]["peers"]["codex"],
        bench.sh(&format!("sha256sum '{codex}'"))[..64]
    );
    assert_eq!(bench.files_with("run", KEY), [] as [PathBuf; 0]);
}

#[test]
fn a_task_in_pros_format_gets_the_official_prompt_and_a_tree_at_its_commit() {
    let bench = Bench::with([json!({
        "instance_id": "instance_example__shop-1", "repo": "example/shop", "base_commit": *BASE_COMMIT,
        "problem_statement": task("pro"), "requirements": "- Keep its name.", "interface": null,
        "patch": HIDDEN, "fail_to_pass": format!("['{HIDDEN}']"), "pass_to_pass": "[]",
        "before_repo_set_cmd": HIDDEN, "selected_test_files_to_run": "[]", "dockerhub_tag": "proofmark-test",
    })]);
    bench.sh(&format!("docker tag {IMAGE} jefzda/sweap-images:proofmark-test"));
    let server = model_running(&[("pro", &format!("pwd; cat dirty.txt; {FIX}"))]);

    let model = format!("--model local/scripted --base-url {}", server.base_url());
    let ran = bench
        .bench(&format!("run --suite swe-pro --dataset data.jsonl --out run --arm run {model}"));

    assert_eq!(ran.exits(0).result()["outcomes"], json!({"submitted": 1}));
    let prompt = "\n\nRequirements:\n- Keep its name.\n\nNew interfaces introduced:";
    assert_eq!(told(&server, "user"), [task("pro") + prompt]);
    assert!(told(&server, "tool")[0].starts_with("/app\nAs committed."));
    bench.bench("grade run").fails(2, "swe_bench_pro_eval.py is not at hand");
}

#[test]
fn an_arm_that_cannot_be_measured_is_refused_before_anything_is_stored() {
    let (mut bench, server) = (Bench::of(["any"]), model_running(&[]));
    bench.0.set_env("OPENAI_API_KEY", KEY);
    bench.sh("echo '#!/usr/bin/env node' >codex; chmod +x codex");
    for (flags, problem) in [
        ("--worker codex", "which model codex uses"),
        ("--worker command:true", "a command cannot fill a role"),
        ("--worker claude:claude-opus-5", "ANTHROPIC_API_KEY is not set"),
        ("--worker codex:gpt-5.5 --codex ./codex", "is a launcher"),
        ("--worker codex:unlisted --max-cost 1", "openai/unlisted has no known price"),
        ("--arm run --verifier deepseek/deepseek-v4-pro", "the arm `run` has no roles"),
        ("--grader-python /usr/bin/python3", "is not installed"),
    ] {
        bench.run(&server, &format!("--out run {flags}")).fails(2, problem);
        assert!(!bench.has("run"), "{flags}");
    }
    bench.run(&server, "--out run --memory 8gigs").exits(2).says("expected a size such as");
}
