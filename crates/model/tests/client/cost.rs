//! Tests that a cost limit holds, even against a model that uses every token that it is allowed.

use std::thread;

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, CostTracker, Error, ModelReply};
use serde_json::{Value, json};

use crate::ask::*;

fn ask_within(tracker: &CostTracker, client: &Client) -> Result<ModelReply, Error> {
    client.complete_within(tracker, &question(), &|| false, &|_| ())
}

#[test]
fn threads_that_share_a_limit_use_it_up_and_never_pass_it() {
    let greedy = |request: &Value| {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": request["max_tokens"]});
        stream(&[finish("length"), json!({"usage": usage})])
    };
    let server = Server::respond(greedy).unwrap();
    let client = client("deepseek/deepseek-flash", server.base_url());
    let tracker = CostTracker::new(Some(1.0));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| while ask_within(&tracker, &client).is_ok() {});
        }
    });
    assert!((0.99..=1.0).contains(&tracker.usage().cost.unwrap()), "{tracker:?}");
    assert!(matches!(ask_within(&tracker, &client), Err(Error::CostLimit)));
}

#[test]
fn a_dropped_attempt_is_counted_and_uses_up_what_it_was_allowed() {
    let server = Server::start(vec![Reply::text("Half").then_cut(), Reply::text("Whole")]).unwrap();
    let tracker = CostTracker::new(Some(0.5));
    let result = ask_within(&tracker, &client("anthropic/claude-opus-5-5", server.base_url()));
    assert!(matches!(result, Err(Error::CostLimit)), "{result:?}");
    assert!(tracker.usage().input_tokens > 0 && tracker.usage().cost > Some(0.0));
}

#[test]
fn anthropics_cache_reads_and_writes_are_input_at_their_own_prices() {
    let usage = json!({
        "input_tokens": 1_000_000,
        "cache_read_input_tokens": 1_000_000,
        "cache_creation_input_tokens": 1_000_000,
        "output_tokens": 0,
    });
    let message = json!({"type": "message", "stop_reason": "end_turn", "usage": usage});
    let reply = document("application/json", &message.to_string());
    let usage = ask_script("anthropic/claude-opus-5-5", vec![reply]).result.unwrap().usage;
    assert_eq!((usage.input_tokens, usage.cost), (3_000_000, Some(9.2)));
}
