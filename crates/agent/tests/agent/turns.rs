//! The loop: its events, its history, and how a turn ends.

use std::thread;
use std::time::Duration;

use proofmark_agent::{Agent, AgentSettings, Budget, Error, Event, Limits};
use proofmark_exec::Cancel;
use proofmark_model::scripted::{Reply, Server};
use serde_json::{Value, json};

use crate::project::{Project, bash, chunk, finished, messages};

fn calling_bash(arguments: &str) -> Value {
    json!({"tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": arguments}}]})
}

#[test]
fn events_tell_the_whole_turn() {
    let look = Reply::calls("Looking.", [("bash", json!({"command": "echo hi"}))]);
    let run = Project::new().run(vec![look, Reply::text("All done.")]);
    assert_eq!(run.outcome.unwrap(), finished("All done."));

    let mut events = json!(run.events);
    let totals = [3, 10].map(|position| events[position]["usage"].take());
    assert!(totals[1]["output_tokens"].as_u64() > totals[0]["output_tokens"].as_u64());
    let latest = [3, 10].map(|position| events[position]["latest"].take());
    assert!(latest[0] == totals[0] && latest[1] != totals[1]);
    let (id, arguments) = ("call_1_0", json!({"command": "echo hi"}));
    assert_eq!(
        events,
        json!([
            {"type": "request", "step": 1},
            {"type": "text_delta", "text": "Looking."},
            {"type": "message", "text": "Looking."},
            {"type": "usage", "steps": 1, "usage": null, "latest": null},
            {"type": "tool_call", "id": id, "name": "bash", "summary": "echo hi",
             "arguments": arguments},
            {"type": "tool_result", "id": id, "name": "bash", "ok": true, "output": "hi\n[exit 0]"},
            {"type": "request", "step": 2},
            {"type": "text_delta", "text": "All "},
            {"type": "text_delta", "text": "done."},
            {"type": "message", "text": "All done."},
            {"type": "usage", "steps": 2, "usage": null, "latest": null},
        ])
    );
    assert_eq!(
        messages(&run.requests[1])[3],
        json!({"role": "tool", "tool_call_id": id, "content": "hi\n[exit 0]"})
    );
}

#[test]
fn each_request_extends_the_last_though_the_instructions_change() {
    let project = Project::new().with("AGENTS.md", "Use tabs.");
    let script =
        vec![bash("echo Use spaces. > AGENTS.md"), Reply::text("One."), Reply::text("Two.")];
    let server = Server::start(script).unwrap();
    let (client, budget) = (project.client(&server), Budget::new(Limits::default()));
    let mut agent = Agent::new(&client, &budget, AgentSettings::default());
    for answer in ["One.", "Two."] {
        let outcome = agent.send("Go on.", &project.sandbox, &Cancel::default(), &drop);
        assert_eq!(outcome.unwrap(), finished(answer));
    }
    assert_eq!(budget.steps(), 3);
    for pair in server.requests().windows(2) {
        assert!(messages(&pair[1]).starts_with(messages(&pair[0])));
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
    }
}

#[test]
fn a_reply_cut_by_the_length_limit_is_not_a_finish() {
    let cut = chunk(json!({"content": "I will now"}), Some("length"));
    let run = Project::new().run(vec![cut, Reply::text("Done.")]);
    assert_eq!(run.outcome.unwrap(), finished("Done."));
    assert!(messages(&run.requests[1])[3]["content"].as_str().unwrap().contains("cut off"));
}

#[test]
fn arguments_cut_short_are_reported_and_not_run() {
    let project = Project::new();
    let cut = chunk(calling_bash(r#"{"command": "touch ran"#), Some("length"));
    let run = project.run(vec![cut, Reply::text("Done.")]);
    assert!(run.results().remove(0).unwrap_err().contains("cut short"));
    assert!(!project.path("ran").exists());
}

#[test]
fn a_call_in_a_cut_stream_runs_only_once_it_arrives_whole() {
    let project = Project::new();
    let call = calling_bash(r#"{"command": "echo ran >> log"}"#);
    let (cut, whole) = (chunk(call.clone(), None), chunk(call, Some("tool_calls")));
    let run = project.run(vec![cut, whole, Reply::text("Done.")]);
    assert_eq!(project.read("log"), b"ran\n");
    assert!(matches!(run.events[1], Event::Retry { attempt: 1, .. }));
    assert_eq!(run.requests[0], run.requests[1]);
}

#[test]
fn an_interruption_leaves_every_call_answered() {
    let project = Project::new();
    let calls =
        ["touch begun; sleep 600", "touch ran"].map(|line| ("bash", json!({"command": line})));
    let server = Server::start(vec![Reply::calls("", calls), Reply::text("Back.")]).unwrap();
    let (client, budget) = (project.client(&server), Budget::new(Limits::default()));
    let mut agent = Agent::new(&client, &budget, AgentSettings::default());

    let (cancel, begun) = (Cancel::default(), project.path("begun"));
    let user = cancel.clone();
    thread::spawn(move || {
        while !begun.exists() {
            thread::sleep(Duration::from_millis(5));
        }
        user.cancel();
    });
    let interrupted = agent.send("Start.", &project.sandbox, &cancel, &drop);
    assert!(matches!(interrupted, Err(Error::Interrupted)));
    assert!(!project.path("ran").exists());

    let resumed = agent.send("Go on.", &project.sandbox, &Cancel::default(), &drop);
    assert_eq!(resumed.unwrap(), finished("Back."));
    let history = &server.requests()[1]["messages"];
    assert_eq!(history[3]["content"], "[interrupted]");
    assert_eq!(history[4]["content"], "Not run: the work was stopped first.");
}

#[test]
fn a_providers_error_keeps_its_hint() {
    let error = Project::new().run(vec![Reply::error(401, "who?")]).outcome.unwrap_err();
    assert!(matches!(error, Error::Model(_)));
    assert!(error.hint().unwrap().contains("LOCAL_API_KEY"));
}
