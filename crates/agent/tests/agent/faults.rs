//! A long run through every fault that a provider can have, in each wire format.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use proofmark_agent::{Agent, Budget, Event};
use proofmark_exec::Cancel;
use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, ModelSettings};
use serde_json::{Value, json};

use crate::project::{Project, finished};

const STEPS: usize = 1000;
const SEED: u64 = 4;
const WINDOW_BYTES: usize = 24_000;
const FAULTS: [&str; 7] =
    ["HTTP 429", "HTTP 500", "ended early", "went silent", "overloaded", "cut short", "no tool"];

/// Replies with the call for step `due`, or with a random fault. The step comes from the calls that
/// have run, so a lost reply is simply repeated.
fn reply(request: &Value, due: usize, rng: &mut Rng) -> Reply {
    let request = request.to_string();
    if request.len() > WINDOW_BYTES {
        return Reply::error(400, "prompt is too long");
    }
    if request.contains("Your context is full.") {
        return Reply::text("Files were written.");
    }
    if due == STEPS {
        return Reply::text("Done.");
    }
    let arguments = json!({"path": format!("steps/{due}"), "content": "x"});
    let whole = Reply::call("write_file", arguments.clone()).after_reasoning("Next.");
    match rng.u32(..200) {
        0..6 => Reply::error(429, "slow down"),
        6..12 => Reply::error(500, "oops"),
        12..18 => whole.then_cut(),
        18..24 => whole.then_error("overloaded"),
        24..30 => Reply::raw_call("write_file", arguments.to_string().trim_end_matches('}')),
        30..36 => Reply::call("write_files", arguments),
        36 => whole.then_silence(),
        _ => whole,
    }
}

fn survives(model: &str) {
    let project = Project::new();
    let ran = Arc::new(AtomicUsize::new(0));
    let (due, mut rng) = (Arc::clone(&ran), Rng::with_seed(SEED));
    let script = move |request: &Value| reply(request, due.load(Ordering::SeqCst), &mut rng);
    let server = Server::respond(script).unwrap();
    let settings = ModelSettings {
        model: Some(model.into()),
        base_url: Some(server.base_url()),
        ..ModelSettings::default()
    };
    let env = |name: &str| match name {
        "PROOFMARK_RETRY_DELAY" => Some("0.001".into()),
        "PROOFMARK_STREAM_TIMEOUT" => Some("1".into()),
        _ => name.ends_with("_API_KEY").then(|| "sk-dummy".into()),
    };
    let (client, budget) = (Client::new(&settings, &env).unwrap(), Budget::new(project.limits));

    let troubles = RefCell::new(HashSet::new());
    let record = |event| match event {
        Event::ToolResult { ok: true, .. } => _ = ran.fetch_add(1, Ordering::SeqCst),
        Event::ToolResult { output: trouble, .. } | Event::Retry { reason: trouble, .. } => {
            troubles.borrow_mut().insert(trouble);
        }
        Event::Compacted { .. } => _ = troubles.borrow_mut().insert("overflow".into()),
        _ => {}
    };
    let mut agent = Agent::new(&client, &budget, project.settings.clone());
    let outcome = agent.send("Write files.", &project.sandbox, &Cancel::default(), &record);

    assert_eq!(outcome.unwrap(), finished("Done."));
    // If a call had run twice, the count would have skipped a step, and that step's file would be
    // missing.
    assert_eq!(ran.load(Ordering::SeqCst), STEPS);
    assert_eq!(project.path("steps").read_dir().unwrap().count(), STEPS);
    for fault in FAULTS.iter().chain(&["overflow"]) {
        assert!(troubles.borrow().iter().any(|trouble| trouble.contains(fault)), "{fault}");
    }
}

#[test]
#[ignore = "too slow for the quick tier, so scripts/test runs it"]
fn a_thousand_steps_of_chat_completions() {
    survives("deepseek/m");
}

#[test]
#[ignore = "too slow for the quick tier, so scripts/test runs it"]
fn a_thousand_steps_of_messages() {
    survives("anthropic/m");
}

#[test]
#[ignore = "too slow for the quick tier, so scripts/test runs it"]
fn a_thousand_steps_of_responses() {
    survives("openai/m");
}
