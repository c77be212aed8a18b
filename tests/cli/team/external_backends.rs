//! Tests external agent backends in the roles of `solve`: the real Codex and Claude Code against a
//! scripted server on loopback, and plain shell commands.

use serde_json::{Value, json};

use crate::harness::model::{Reply, Server};
use crate::harness::peers::project_for;
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

fn solve(project: &Project, flags: &[&str]) -> Ran {
    project.proofmark(
        &[&["solve", TASK, "--json", "--check", cart::CHECK, "--timeout", "5m"], flags].concat(),
    )
}

/// The model names in the requests that contain `words` and offer tools, without consecutive
/// repeats.
fn models(server: &Server, words: &str) -> Vec<String> {
    let turns = server
        .requests()
        .into_iter()
        .filter(|it| it.to_string().contains(words) && it["tools"][0].is_object());
    let mut models: Vec<_> = turns.map(|it| it["model"].as_str().unwrap().to_owned()).collect();
    models.dedup();
    models
}

/// Runs a team with these two agent backends through one objection and its repair. Asserts that
/// each role used its own model, and that its tool calls and costs were recorded.
fn a_team_of(worker: &str, verifier: &str) {
    let server = Script::caught_and_repaired().serve();
    let project = project_for(&server);

    let ran = solve(&project, &["--team", "--worker", worker, "--verifier", verifier]);

    assert_eq!(ran.accepted().rounds(), json!([[format!("review: {OBJECTION}")], []]));
    assert_eq!(project.git(&["status", "--porcelain"]), " M cart.py\n M test_cart.py\n");
    for (words, player) in [(CONTRACT, worker), (WORKER, worker), (VERIFIER, verifier)] {
        assert_eq!(models(&server, words), [player.split_once(':').unwrap().1]);
    }
    let repair = asked(&server, "Your changes were rejected");
    assert!(
        repair[0].contains("test_quantity()") && !repair[0].contains("# Your answer"),
        "its session goes on"
    );
    let of_worker = |it: &Value| it["role"] == "worker:cart" && it["event"]["type"] == "tool_call";
    let calls: Vec<_> =
        ran.events("role").into_iter().filter(of_worker).map(|it| it["event"].clone()).collect();
    assert_eq!(
        calls.iter().map(|it| [&it["name"], &it["summary"]]).collect::<Vec<_>>(),
        [["bash", HALF], ["bash", REST]]
    );
    let costs = project.proofmark(&["show", "--json"]).result()["costs"].clone();
    for (role, player) in [("worker:cart", worker), ("verifier", verifier)] {
        let cost = costs.as_array().unwrap().iter().find(|it| it["role"] == role).unwrap();
        assert!(cost["player"] == player && cost["input_tokens"].as_u64() > Some(0), "{cost}");
    }
}

#[test]
fn codex_works_and_claude_verifies() {
    a_team_of("codex:gpt-5.5", "claude:claude-sonnet-4-5");
}

#[test]
fn claude_works_and_codex_verifies() {
    a_team_of("claude:claude-sonnet-4-5", "codex:gpt-5.5");
}

#[test]
fn a_peers_failure_is_ours_and_the_run_resumes() {
    for peer in ["codex", "claude"] {
        let server = Script::default()
            .on(WORKER, [run(HALF), Act::Reply(Reply::error(400, "out of quota"))])
            .serve();
        let project = project_for(&server);
        project.configure(&format!("[roles]\nworker = '{peer}'"));

        solve(&project, &[]).fails(1, &format!("{peer} failed")).says("out of quota");

        let builtin = Script::default().on(WORKER, [done()]).serve();
        Ran::of(&mut project.with_model(&builtin, &["resume", "--json", "--worker", "builtin"]))
            .accepted();
        assert_eq!(project.read("cart.py"), cart::fixed_source());
    }
}

#[test]
fn a_subscribers_login_serves_with_no_key_and_reaches_no_other_agent() {
    let look = "cat ~/.codex/auth.json ~/.claude/history.jsonl; echo seen 'so far'";
    let server = Script::default().on(WORKER, [run(&format!("{look}\n{HALF}")), done()]).serve();
    let mut project = project_for(&server);
    project.set_env("ANTHROPIC_API_KEY", "");
    let login = json!({"claudeAiOauth": {"accessToken": "dummy-login", "expiresAt": 4102444800000_u64,
        "scopes": ["user:inference"], "subscriptionType": "max"}});
    project.write(project.home.join(".claude/.credentials.json"), login.to_string());
    project.write(project.home.join(".claude/history.jsonl"), "private-history");
    project.write(project.home.join(".codex/auth.json"), "private-login");

    solve(&project, &["--worker", "claude"]).accepted();

    assert!(!asked(&server, "seen so far").is_empty() && asked(&server, "private-").is_empty());
    assert_eq!(project.sh("ls -A ~/.claude"), ".credentials.json\nhistory.jsonl\n");
}

#[test]
fn a_peers_profile_stays_hidden_when_its_home_is_moved() {
    let look = "cat ~/.claude.json ~/moved/.claude.json; echo seen 'so far'";
    let server = Script::default().on(WORKER, [run(&format!("{look}\n{HALF}")), done()]).serve();
    let mut project = cart::project();
    project.write(project.home.join(".claude.json"), "private-old");
    project.write(project.home.join("moved/.claude.json"), "private-new");
    project.set_env("CLAUDE_CONFIG_DIR", project.home.join("moved"));

    project.solve(&server, &[]).accepted();

    assert!(!asked(&server, "seen so far").is_empty() && asked(&server, "private-").is_empty());
}

#[test]
fn any_command_can_play_and_gets_only_the_keys_that_are_named() {
    let mut project = cart::project();
    project.set_env("OPENAI_API_KEY", "dummy-named");
    project.set_env("DEEPSEEK_API_KEY", "dummy-other");
    let agent = project.home.join("agent");
    let play = format!(
        "cmp - \"$PROOFMARK_BRIEF\" && echo \"$PROOFMARK_ROLE $OPENAI_API_KEY $DEEPSEEK_API_KEY\" >>~/agent/log\n{HALF}"
    );
    project.write(agent.join("play"), play);
    project.configure("[roles]\nworker = 'command:sh ~/agent/play'\nkeys = ['OPENAI_API_KEY']\nfolders = ['~/agent']");

    solve(&project, &["--no-review"]).accepted();

    assert_eq!(project.read(agent.join("log")), "worker dummy-named \n");
}

#[test]
fn a_cast_that_cannot_work_is_refused_before_anything_starts() {
    let mut project = cart::project();
    let bin = project.beside("bin");
    project.sh(&format!("mkdir {bin}; ln -s \"$(command -v git)\" {bin}"));
    project.set_env("PATH", bin);

    solve(&project, &["--worker", "codex"]).fails(2, "`codex` is not on PATH");
    solve(&project, &["--worker", "command:true", "--max-cost", "1"])
        .fails(2, "cost limit cannot be kept");
    solve(&project, &["--worker", "gemini"]).exits(2).says("codex[:MODEL]");
    solve(&project, &["--worker", "command:true", "--tmux"]).fails(2, "tmux cannot be run");
    project.write("proofmark.toml", "[roles]\nworker = 'command:true'");
    solve(&project, &[])
        .fails(2, "no model is configured")
        .says("`roles` in proofmark.toml is ignored");
}

#[test]
fn each_role_can_have_a_model_of_its_own() {
    let server = Script::team().serve();

    cart::project().team(&server, &["--verifier", "local/strict"]).accepted();

    assert_eq!([WORKER, VERIFIER].map(|it| models(&server, it)), [["scripted"], ["strict"]]);
}
