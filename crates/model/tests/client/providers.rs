//! What goes on the wire for each provider, and how its usage is counted.

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Message, ModelSettings, Usage};
use serde_json::{Value, json};

use crate::ask::*;
use crate::raw_server::{RawResponse, RawServer};

fn greeting() -> RawResponse {
    RawResponse::Whole(open_stream(&[delta(json!({"content": "Hi"})), finish("stop")]))
}

/// The assistant message that a reply made of `deltas` becomes in the next request.
fn sent_back(model: &str, deltas: Value) -> Value {
    let chunks: Vec<_> = deltas.as_array().unwrap().iter().cloned().map(delta).collect();
    let server = Server::start(vec![stream(&chunks), Reply::text("")]).unwrap();
    let (client, mut conversation) = (client(model, server.base_url()), question());
    let reply = ask(&client, &conversation).result.unwrap();
    conversation.messages.push(Message::Assistant(reply));
    ask(&client, &conversation).result.unwrap();
    server.requests()[1]["messages"][2].clone()
}

fn usage(model: &str, counts: Value) -> Usage {
    let reply = stream(&[finish("stop"), json!({"choices": [], "usage": counts})]);
    ask_script(model, vec![reply]).result.unwrap().usage
}

#[test]
fn a_request_holds_the_key_the_tools_and_the_conversation() {
    let server = RawServer::start(vec![greeting()]);
    ask(&client("openrouter/maker/m", format!("{}/", server.base_url)), &question())
        .result
        .unwrap();
    let request = server.next_served();
    assert!(request.head.starts_with("POST /v1/chat/completions "), "{}", request.head);
    assert!(request.head.contains(&format!("authorization: Bearer {KEY}\r\n")));
    let tool =
        json!({"name": "bash", "description": "Run a command.", "parameters": {"type": "object"}});
    assert_eq!(
        serde_json::from_str::<Value>(&request.body).unwrap(),
        json!({
            "model": "maker/m",
            "stream": true,
            "stream_options": {"include_usage": true},
            "tools": [{"type": "function", "function": tool}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "Hello"},
            ],
        })
    );
}

#[test]
fn a_local_server_is_not_sent_another_providers_key() {
    let server = RawServer::start(vec![greeting()]);
    let env = |name: &str| (name == "DEEPSEEK_API_KEY").then(|| KEY.into());
    let client = Client::new(&settings("local/m", server.base_url.clone()), &env).unwrap();
    ask(&client, &question()).result.unwrap();
    assert!(!server.next_served().head.contains("authorization"));
}

#[test]
fn each_request_extends_the_last_byte_for_byte() {
    let server = RawServer::start(vec![greeting(), greeting(), greeting()]);
    let (client, mut conversation) = (client("deepseek/m", server.base_url.clone()), question());
    let mut prefix = String::new();
    for _ in 0..3 {
        let reply = ask(&client, &conversation).result.unwrap();
        let body = server.next_served().body;
        assert!(body.starts_with(&prefix), "{body}\ndoes not extend\n{prefix}");
        prefix = body.strip_suffix("]}").unwrap().to_owned();
        conversation
            .messages
            .extend([Message::Assistant(reply), Message::User { text: "é".into() }]);
    }
}

#[test]
fn effort_goes_in_the_providers_own_field() {
    for (model, field) in
        [("deepseek/m", "/reasoning_effort"), ("openrouter/m", "/reasoning/effort")]
    {
        let server = Server::start(vec![Reply::text("Hi")]).unwrap();
        let settings =
            ModelSettings { effort: Some("high".into()), ..settings(model, server.base_url()) };
        ask(&Client::new(&settings, &with_keys).unwrap(), &question()).result.unwrap();
        assert_eq!(server.requests()[0].pointer(field), Some(&json!("high")));
    }
}

#[test]
fn deepseek_gets_reasoning_back_on_every_message() {
    let thought = json!([{"reasoning_content": "Let me "}, {"reasoning_content": "see."}]);
    assert_eq!(sent_back("deepseek/m", thought)["reasoning_content"], "Let me see.");
    let none = json!([{"content": "Hi", "reasoning_content": ""}]);
    assert_eq!(sent_back("deepseek/m", none)["reasoning_content"], " ");
}

#[test]
fn openrouter_gets_reasoning_details_back_in_whole_blocks() {
    let text = |text, sign| json!({"type": "reasoning.text", "text": text, "signature": sign});
    let sealed = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let deltas = json!([
        {"reasoning": "Let me ", "reasoning_details": [text("Let me ", "")]},
        {"reasoning": "see.", "reasoning_details": [text("see.", "signed")]},
        {"reasoning_details": [sealed("one"), sealed("two")]},
    ]);
    let blocks = [text("Let me see.", "signed"), sealed("one"), sealed("two")];
    assert_eq!(
        sent_back("openrouter/m", deltas),
        json!({"role": "assistant", "content": "", "reasoning_details": blocks})
    );
}

#[test]
fn a_local_server_gets_reasoning_back_in_the_field_that_it_used() {
    for field in ["reasoning", "reasoning_content"] {
        assert_eq!(
            sent_back("local/m", json!([{field: "Hm."}, {"content": "Hi"}])),
            json!({"role": "assistant", "content": "Hi", field: "Hm."})
        );
    }
}

#[test]
fn only_well_formed_arguments_are_sent_back() {
    let call = |id, arguments| {
        let function = json!({"name": "bash", "arguments": arguments});
        json!({"id": id, "type": "function", "function": function})
    };
    let deltas = json!([{"tool_calls": [call("a", "{ \"x\": 1 }"), call("b", "{\"x\":")]}]);
    let expected = json!([call("a", "{ \"x\": 1 }"), call("b", "{}")]);
    assert_eq!(sent_back("local/m", deltas)["tool_calls"], expected);
}

#[test]
fn cache_hits_are_priced_apart() {
    let counts = json!({
        "prompt_tokens": 3_000_000,
        "prompt_cache_hit_tokens": 2_000_000,
        "completion_tokens": 500_000,
    });
    let usage = usage("deepseek/deepseek-flash", counts);
    assert_eq!(usage.cached_tokens, 2_000_000);
    assert!((usage.cost.unwrap() - (0.30 + 2.0 * 0.006 + 0.5 * 1.20)).abs() < 1e-9, "{usage:?}");
}

#[test]
fn a_reported_cost_is_taken() {
    let counts = json!({
        "prompt_tokens": 9,
        "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1},
        "completion_tokens": 2,
        "cost": 0.25,
    });
    let expected = Usage {
        input_tokens: 9,
        cached_tokens: 4,
        cache_write_tokens: 1,
        output_tokens: 2,
        cost: Some(0.25),
    };
    assert_eq!(usage("openrouter/m", counts), expected);
}

#[test]
fn with_no_price_or_no_counts_the_cost_is_unknown_and_not_zero() {
    assert_eq!(usage("local/m", json!({"prompt_tokens": 9, "completion_tokens": 2})).cost, None);
    assert_eq!(usage("deepseek/deepseek-flash", Value::Null).cost, None);
}

#[test]
fn gemini_gets_each_calls_signature_back() {
    let signed = json!({"google": {"thought_signature": "signed"}});
    let call = json!({"id": "a", "function": {"name": "bash"}, "extra_content": signed});
    let message = sent_back("gemini/m", json!([{"tool_calls": [call]}]));
    assert_eq!(message["tool_calls"][0]["extra_content"], signed);
}
