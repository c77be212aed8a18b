//! Replies and errors that providers send, and the scripted server's usual ones do not cover.

use serde_json::{Value, json};

use super::{run, with_keys};
use crate::harness::model::{Reply, bash, chunks, done, serve, told};

fn http_400(error: Value) -> Reply {
    Reply::raw(format!("HTTP/1.1 400 Bad Request\r\n\r\n{}", json!({"error": error})))
}

fn call(id: &str, index: u32, command: &str) -> Value {
    let function = json!({"name": "bash", "arguments": json!({"command": command}).to_string()});
    json!({"delta": {"tool_calls": [{"index": index, "id": id, "function": function}]}})
}

#[test]
fn mistrals_content_parts_are_read_and_go_back_by_its_rules() {
    let thinking = |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    let first = chunks(&[
        json!({"delta": {"content": [thinking("Let me")]}}),
        json!({"delta": {"content": [thinking(" look."), {"type": "text", "text": "Looking."}]}}),
        call("from_elsewhere", 0, "true"),
        json!({"finish_reason": "length"}),
    ]);
    let server = serve([first, done()]);

    run(&with_keys(), &server, "mistral/mistral-medium-latest", &[]).exits(0);

    let request = &server.requests()[1];
    let messages = request["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|it| &it["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(
        messages[2]["content"],
        json!([thinking("Let me look."), {"type": "text", "text": "Looking."}])
    );
    let id = messages[3]["tool_call_id"].as_str().unwrap();
    assert!(id.len() == 9 && messages[2]["tool_calls"][0]["id"] == id, "{id}");
    assert_eq!(request["stream_options"], Value::Null);
}

#[test]
fn an_empty_or_malformed_reply_is_asked_for_again_and_then_is_an_error() {
    let malformed =
        chunks(&[json!({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"})]);
    for (model, reply, error) in [
        ("gemini/m", malformed, "MALFORMED_FUNCTION_CALL"),
        ("local/m", Reply::text(""), "keeps replying with nothing"),
        ("anthropic/m", Reply::text(" ").after_reasoning("Hm."), "keeps replying with nothing"),
        ("openai/m", Reply::text(""), "keeps replying with nothing"),
    ] {
        let ran = run(&with_keys(), &serve([reply.clone(), done()]), model, &[]);
        assert_eq!(ran.exits(0).result()["answer"], "Done. All tests pass.");

        run(&with_keys(), &serve(vec![reply; 9]), model, &[]).fails(1, error);
    }
}

#[test]
fn calls_that_share_an_id_each_get_their_own() {
    let end = json!({"finish_reason": "tool_calls"});
    let server = serve([
        chunks(&[
            call("same", 0, "echo a"),
            call("same", 1, "echo b"),
            call("same", 1, "echo c"),
            end.clone(),
        ]),
        chunks(&[call("same", 0, "echo d"), end]),
        done(),
    ]);

    run(&with_keys(), &server, "local/m", &[]).exits(0);

    let messages = server.requests()[2]["messages"].as_array().unwrap().clone();
    let calls = messages.iter().filter_map(|it| it["tool_calls"].as_array()).flatten();
    let ids: Vec<_> = calls.map(|it| it["id"].as_str().unwrap()).collect();
    assert_eq!(ids, Vec::from_iter(messages.iter().filter_map(|it| it["tool_call_id"].as_str())));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&ids).len(), 4, "{ids:?}");
    assert_eq!(told(&server, "tool"), ["a", "b", "c", "d"].map(|it| format!("{it}\n[exit 0]")));
}

#[test]
fn an_overflow_is_known_by_its_code_or_its_words() {
    for error in [
        json!({"code": "context_length_exceeded", "type": "invalid_request_error", "message": "No."}),
        json!({"message": "Input tokens exceed the configured limit of 272000 tokens."}),
        json!({"message": "Input is too long for requested model."}),
    ] {
        let server = serve([bash("seq 3000"), bash("true"), http_400(error), done()]);

        let ran = run(&with_keys(), &server, "openai/m", &[]);

        assert_eq!(ran.exits(0).events("compacted").len(), 1);
    }
}

#[test]
fn anthropics_refusal_comes_with_its_explanation() {
    let details =
        json!({"type": "refusal", "category": "cyber", "explanation": "It looks like malware."});
    let event = json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}});
    let refusal = Reply::raw(format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {event}\n\n"
    ));

    let ran = run(&with_keys(), &serve([refusal]), "anthropic/claude-opus-5-5", &[]);

    assert!(!ran.fails(1, "declined: It looks like malware.").stderr.contains("--model"));
}

#[test]
fn a_mistyped_model_gets_the_nearest_names() {
    let (project, typed) = (with_keys(), "anthropic/claude-sonet-5-5");
    let hint = "Did you mean anthropic/claude-sonnet-5-5 or";

    run(&project, &serve([Reply::error(404, "model: claude-sonet-5-5")]), typed, &[])
        .fails(1, "404")
        .says(hint);
    run(&project, &serve([]), typed, &["--max-cost=1"]).fails(2, "no known price").says(hint);
    run(&project, &serve([]), "gpt-6.2-sol", &[])
        .fails(2, "PROVIDER/NAME")
        .says("Did you mean openai/gpt-6.2-sol?");
    // It may only be newer than the catalogue.
    run(&project, &serve([done()]), typed, &[]).exits(0);
}

#[test]
fn a_second_completion_in_one_stream_replaces_the_first() {
    let completion = |id| {
        let choices = [
            json!({"delta": {"role": "assistant"}}),
            call(id, 0, &format!("echo {id}")),
            json!({"finish_reason": "tool_calls"}),
        ];
        choices.map(|it| format!("data: {}\n\n", json!({"id": id, "choices": [it]}))).concat()
    };
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";
    let server =
        serve([Reply::raw(head.to_owned() + &completion("one") + &completion("two")), done()]);

    run(&with_keys(), &server, "local/m", &[]).exits(0);

    assert_eq!(told(&server, "tool"), ["two\n[exit 0]"]);
}
