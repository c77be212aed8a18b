//! Tests that a response over a size or nesting limit is rejected and not retried.

use proofmark_model::Error;
use proofmark_model::scripted::Reply;
use serde_json::{Value, json};

use crate::ask::*;

const MODELS: [&str; 3] = ["local/m", "anthropic/m", "openai/m"];

#[track_caller]
fn is_refused(model: &str, reply: Reply, words: &str) {
    let asked = ask_script(model, vec![reply]);
    let error = asked.result.unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }), "{model}: {error}");
    assert!(error.to_string().contains(words), "{model}: {error}");
    assert_eq!(asked.retries, [""; 0]);
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(Value::Null, |inner, _| json!([inner]))
}

fn reasoning(details: Value) -> Reply {
    stream(&[delta(json!({"reasoning_details": details})), finish("stop")])
}

#[test]
fn a_line_an_event_or_a_body_over_16_mib() {
    let mib = "x".repeat(1 << 20);
    for reply in [
        Reply::raw(format!("{STREAM_HEAD}data: {}", mib.repeat(17))),
        Reply::raw(STREAM_HEAD.to_owned() + &format!("data: {mib}\n").repeat(17)),
        document("application/json", &mib.repeat(17)),
    ] {
        is_refused("local/m", reply, "over 16 MiB");
    }
}

#[test]
fn a_stream_over_128_mib() {
    let comment = format!(":{}\n\n", "x".repeat(1 << 20));
    is_refused("local/m", Reply::raw(STREAM_HEAD.to_owned() + &comment.repeat(129)), "128 MiB");
}

#[test]
fn over_1024_calls_or_blocks() {
    let calls = |count| Reply::calls("", vec![("bash", json!({})); count]);
    for model in MODELS {
        assert_eq!(ask_script(model, vec![calls(1024)]).result.unwrap().calls.len(), 1024);
        is_refused(model, calls(1025), "over 1024");
    }
    is_refused("local/m", reasoning(json!(vec![json!({"data": "x"}); 1025])), "over 1024");
}

#[test]
fn reasoning_nested_over_32_levels() {
    // Three of the levels are the stored reasoning object, its list of details and the block.
    let reply = |levels: usize| reasoning(json!([{"data": nested(levels - 3)}]));
    ask_script("local/m", vec![reply(32)]).result.unwrap();
    is_refused("local/m", reply(33), "over 32 levels");
}

#[test]
fn json_nested_over_127_levels() {
    let event = json!({"type": "error", "error": nested(127)});
    for model in MODELS {
        is_refused(model, stream(std::slice::from_ref(&event)), "over 127 levels");
        is_refused(model, document("application/json", &event.to_string()), "over 127 levels");
    }
}
