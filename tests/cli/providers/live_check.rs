//! `proofmark doctor --live`, with a model and with the real outside agents.

use serde_json::json;

use super::{KEY, ask, with_keys};
use crate::harness::Ran;
use crate::harness::model::{Reply, serve};
use crate::harness::peers::project_for;
use crate::harness::team::{Script, done, run};

/// The rows of the live check, as "subject health".
fn rows(ran: &Ran) -> Vec<String> {
    let result = ran.result();
    let rows = result["diagnoses"]
        .as_array()
        .unwrap()
        .iter()
        .skip_while(|it| it["subject"] != "checks")
        .skip(1);
    rows.map(|it| format!("{} {}", it["subject"], it["health"]).replace('"', "")).collect()
}

fn call() -> Reply {
    Reply::call("get_password", json!({"product": 399})).after_reasoning("Hm, 399.")
}

#[test]
fn a_provider_that_works() {
    let usage =
        json!({"prompt_tokens": 5000, "completion_tokens": 5, "prompt_cache_hit_tokens": 4096});
    let events = ["It is ", "marigold."]
        .map(|it| json!({"choices": [{"delta": {"content": it}}], "usage": usage}));
    let events = events.map(|it| format!("data: {it}\n\n")).concat();
    let answer = Reply::raw(format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{events}data: [DONE]\n\n"
    ));
    let server = serve([call(), answer]);

    let ran = ask(&with_keys(), &server, "deepseek/deepseek-flash", &["doctor", "--live"]);

    let subjects =
        ["model", "reply", "tool call", "result", "stream", "reasoning", "cache", "spent"];
    assert_eq!(rows(ran.exits(0)), subjects.map(|it| format!("{it} ok")));
    assert_eq!(server.requests()[1]["messages"][2]["reasoning_content"], "Hm, 399.");
}

#[test]
fn the_step_that_fails_is_named_and_the_report_holds_nothing_private() {
    let project = with_keys();
    let words = format!(
        "bad signature for {KEY} of org-a1b2 (me@example.org) in {}",
        project.root.display()
    );
    let server = serve([call(), Reply::error(400, &words)]);

    let ran = ask(&project, &server, "anthropic/claude-opus-5-5", &["doctor", "--live"]);

    assert_eq!(rows(ran.exits(1))[2..], ["tool call ok", "result broken", "spent ok"]);
    let report = ran.result()["report"].as_str().unwrap().to_owned();
    assert!(report.contains("bad signature") && report.contains("sent reasoning back"), "{report}");
    for private in [KEY, "org-a1b2", "example.org", "127.0.0.1", project.root.to_str().unwrap()] {
        assert!(!report.contains(private), "{report}");
    }
}

#[test]
fn an_outside_agent_does_a_task_in_the_sandbox() {
    for peer in ["codex", "claude"] {
        let command = "cat password.txt > answer.txt; cat ~/.local/state/proofmark/keys/*";
        let server = Script::default().on("test of the connection", [run(command), done()]).serve();
        let project = project_for(&server);
        project.write(project.home.join(".local/state/proofmark/keys/XAI_API_KEY"), KEY);

        let ran = project.proofmark(&["doctor", "--live", "--json", "--worker", peer]);

        assert_eq!(
            rows(ran.exits(0)),
            ["agent ok", "reply ok", "tool call ok", "cache limited", "spent ok"]
        );
        assert!(server.requests().iter().all(|it| !it.to_string().contains(KEY)));
    }
}
