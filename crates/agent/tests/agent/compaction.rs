//! Tests that a conversation which outgrows the context window is compacted and keeps the user's
//! messages.

use std::num::NonZeroU32;

use proofmark_agent::{Agent, AgentSettings, Budget, Compaction, Event, Limits};
use proofmark_exec::Cancel;
use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, ModelSettings};
use serde_json::Value;

use crate::project::{Project, TurnResult, bash, finished, messages};

const WINDOW_BYTES: usize = 24_000;

fn asks_for_summary(request: &Value) -> bool {
    messages(request)[1]["content"].as_str().unwrap().starts_with("Your context is full.")
}

/// A model with a small context window, which replies with `step` `times` times and then finishes.
fn small_model(step: Reply, times: usize, summary: Reply) -> Server {
    let mut steps = std::iter::repeat_n(step, times);
    let answer = move |request: &Value| {
        if request.to_string().len() > WINDOW_BYTES {
            Reply::error(400, "prompt is too long")
        } else if asks_for_summary(request) {
            summary.clone()
        } else {
            steps.next().unwrap_or(Reply::text("Done."))
        }
    };
    Server::respond(answer).unwrap()
}

/// A long call with no output, so that removing tool output cannot make the conversation fit.
fn wordy_step() -> Reply {
    bash(&format!("echo ran >> log # {}", "word ".repeat(400)))
}

fn compactions(run: &TurnResult) -> Vec<Compaction> {
    let method = |event: &Event| match event {
        Event::Compacted { method, .. } => Some(*method),
        _ => None,
    };
    run.events.iter().filter_map(method).collect()
}

fn last_messages(run: &TurnResult) -> &[Value] {
    messages(run.requests.last().unwrap())
}

#[test]
fn old_output_is_pruned_without_the_model() {
    let run = Project::new().run_against(&small_model(bash("seq 1000"), 6, Reply::text("Notes.")));

    assert_eq!(compactions(&run), [Compaction::Pruned]);
    assert!(!run.requests.iter().any(asks_for_summary));
    assert_eq!(last_messages(&run)[3]["content"], "[Old output, removed to make room.]");
    assert!(last_messages(&run).last().unwrap()["content"].as_str().unwrap().contains("\n500\n"));
    assert_eq!(run.outcome.unwrap(), finished("Done."));
}

#[test]
fn a_summary_follows_the_task_and_no_call_runs_twice() {
    let project = Project::new();
    let run = project.run_against(&small_model(wordy_step(), 30, Reply::text("My notes.")));

    assert!(compactions(&run).len() > 1);
    assert_eq!(last_messages(&run)[1]["content"], "Do the task.");
    assert!(last_messages(&run)[2]["content"].as_str().unwrap().ends_with("\nMy notes."));
    assert_eq!(project.read("log"), "ran\n".repeat(30).as_bytes());
    assert!(run.requests.iter().all(|request| request["tools"] == run.requests[0]["tools"]));
    assert!(!run.events.contains(&Event::Message { text: "My notes.".into() }));
    assert_eq!(run.outcome.unwrap(), finished("Done."));
}

#[test]
fn one_result_that_is_larger_than_the_window_is_cut() {
    let run = Project::new().run_against(&small_model(bash("seq 99999"), 1, Reply::text("Notes.")));

    let result = last_messages(&run).last().unwrap()["content"].as_str().unwrap();
    assert!(result.starts_with("1\n2\n") && result.ends_with("99999\n[exit 0]"), "{result}");
    assert_eq!(run.outcome.unwrap(), finished("Done."));
}

#[test]
fn with_no_summary_to_be_had_the_transcript_stands_in() {
    for summary in [bash("touch ran"), Reply::text(""), Reply::error(400, "prompt is too long")] {
        let project = Project::new();
        let run = project.run_against(&small_model(wordy_step(), 12, summary));

        assert!(last_messages(&run)[2]["content"].as_str().unwrap().contains("[bash] "));
        assert!(!project.path("ran").exists());
        assert_eq!(run.outcome.unwrap(), finished("Done."));
    }
}

#[test]
fn later_messages_of_the_user_stay_and_the_newest_comes_last() {
    let project = Project::new();
    let (long, overflow) =
        (Reply::text(&"word ".repeat(900)), Reply::error(400, "prompt is too long"));
    let script = vec![long.clone(), long, overflow, Reply::text("Notes."), Reply::text("Done.")];
    let server = Server::start(script).unwrap();
    let (client, budget) = (project.client(&server), Budget::new(Limits::default()));
    let mut agent = Agent::new(&client, &budget, AgentSettings::default());
    for message in ["First.", "Second.", "Third."] {
        agent.send(message, &project.sandbox, &Cancel::default(), &drop).unwrap();
    }

    let request = server.requests().pop().unwrap();
    let said = messages(&request)[1..].iter().map(|it| it["content"].as_str().unwrap());
    let last_lines: Vec<_> = said.map(|text| text.lines().last().unwrap()).collect();
    assert_eq!(last_lines, ["First.", "Second.", "Notes.", "Third."]);
}

#[test]
fn a_known_window_is_never_overrun_and_keeps_room_for_the_reply() {
    let (project, server) =
        (Project::new(), small_model(bash("seq 500"), 30, Reply::text("Notes.")));
    let settings = ModelSettings {
        model: Some("local/scripted".into()),
        base_url: Some(server.base_url()),
        context_window: NonZeroU32::new(8_000),
        max_output_tokens: NonZeroU32::new(3_000),
        ..ModelSettings::default()
    };
    let (client, budget) =
        (Client::new(&settings, &|_| None).unwrap(), Budget::new(Limits::default()));
    let mut agent = Agent::new(&client, &budget, AgentSettings::default());

    let outcome = agent.send("Work.", &project.sandbox, &Cancel::default(), &drop);

    assert_eq!(outcome.unwrap(), finished("Done."));
    // The scripted model counts four bytes as a token.
    let tokens = server.requests().iter().map(|request| request.to_string().len() / 4).max();
    assert!((4_000..=5_000).contains(&tokens.unwrap()), "{tokens:?}");
}
