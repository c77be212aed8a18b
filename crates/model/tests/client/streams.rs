//! Tests of responses that are valid but unusual in form.

use proofmark_model::WireFormat;
use proofmark_model::scripted::Reply;
use serde_json::{Value, json};

use crate::ask::*;
use crate::raw_server::{RawResponse, RawServer};

/// Each call as `id name arguments`.
fn assemble(fragments: Value) -> Vec<String> {
    let fragments = fragments.as_array().unwrap().iter();
    let mut chunks: Vec<_> = fragments.map(|each| delta(json!({"tool_calls": [each]}))).collect();
    chunks.push(finish("tool_calls"));
    let calls = ask_script("local/m", vec![stream(&chunks)]).result.unwrap().calls;
    calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
}

#[test]
fn interleaved_calls_are_told_apart_by_index() {
    let calls = assemble(json!([
        {"index": 0, "id": "a", "function": {"name": "bash", "arguments": "{\"x\":"}},
        {"index": 1, "id": "b", "function": {"name": "grep", "arguments": "{\"y\":"}},
        {"index": 0, "id": "", "function": {"name": null, "arguments": "1}"}},
        {"index": 1, "function": {"arguments": "2}"}},
    ]));
    assert_eq!(calls, [r#"a bash {"x":1}"#, r#"b grep {"y":2}"#]);
}

#[test]
fn calls_with_no_index_or_all_with_index_zero_are_told_apart_by_id() {
    for index in [json!(null), json!(0)] {
        let calls = assemble(json!([
            {"index": index, "id": "a", "function": {"name": "bash", "arguments": "{\"x\":"}},
            {"index": index, "function": {"arguments": "1}"}},
            {"index": index, "id": "b", "function": {"name": "bash", "arguments": "{\"y\":"}},
            {"index": index, "function": {"arguments": "2}"}},
        ]));
        assert_eq!(calls, [r#"a bash {"x":1}"#, r#"b bash {"y":2}"#]);
    }
}

#[test]
fn the_name_may_follow_the_id_or_be_repeated() {
    let calls = assemble(json!([
        {"index": 0, "id": "a"},
        {"index": 0, "function": {"name": "bash", "arguments": "{\"x\":"}},
        {"index": 0, "id": "a", "function": {"name": "bash", "arguments": "1}"}},
    ]));
    assert_eq!(calls, [r#"a bash {"x":1}"#]);
}

#[test]
fn calls_with_neither_index_nor_id_are_given_ids() {
    let calls = assemble(json!([
        {"function": {"name": "bash", "arguments": "{\"x\":1}"}},
        {"function": {"name": "bash", "arguments": {"x": 2}}},
    ]));
    assert_eq!(calls, [r#"call_1_0 bash {"x":1}"#, r#"call_1_1 bash {"x":2}"#]);
}

#[test]
fn null_or_empty_arguments_are_an_empty_object() {
    for arguments in [json!(null), json!(""), json!("null")] {
        let call = json!({"id": "a", "function": {"name": "glob", "arguments": arguments}});
        assert_eq!(assemble(json!([call])), ["a glob {}"]);
    }
}

#[test]
fn arguments_cut_short_are_not_repaired() {
    let call = json!({"id": "a", "function": {"name": "bash", "arguments": "{\"command\":\"rm"}});
    let reply = stream(&[delta(json!({"tool_calls": [call]})), finish("length")]);
    let reply = ask_script("local/m", vec![reply]).result.unwrap();
    assert!(reply.truncated);
    assert_eq!(reply.calls[0].arguments, "{\"command\":\"rm");
}

#[test]
fn split_characters_comments_and_empty_events_have_no_effect() {
    let (text, end) = (delta(json!({"content": "né 🦀"})), finish("stop"));
    let body = format!(": keep-alive\n\ndata:\n\ndata: {text}\r\n\r\n:\ndata: {end}\n\n");
    let server = RawServer::start(vec![RawResponse::ByteByByte(format!("{STREAM_HEAD}{body}"))]);
    let asked = ask(&client("local/m", server.base_url), &question());
    assert_eq!(asked.result.unwrap().text, "né 🦀");
    assert_eq!(asked.streamed, "né 🦀");
}

#[test]
fn a_byte_order_mark_and_fields_other_than_data_are_ignored() {
    let stream = format!(
        "\u{feff}data: {{\"choices\":\r\nx-trace: 1\r\nping\r\nevent: a\r\nevent: b\r\n\
         retry: 1.5\r\ndata: [{{\"delta\": {{\"content\": \"Hi\"}}}}]}}\r\n\r\ndata: {}\r\n\r\n",
        finish("stop")
    );
    for chunk_bytes in [1, stream.len()] {
        let reply = WireFormat::Chat.decode(stream.as_bytes().chunks(chunk_bytes));
        assert_eq!(reply.unwrap().text, "Hi");
    }
}

#[test]
fn a_last_event_counts_only_if_a_blank_line_ends_it() {
    let decode =
        |ending| WireFormat::Chat.decode([format!("data: {}{ending}", finish("stop")).as_bytes()]);
    assert!(decode("\n\n").is_some());
    assert!(decode("\n").is_none());
}

#[test]
fn either_a_finish_reason_or_the_closing_event_ends_a_reply() {
    let text = delta(json!({"content": "Hi"}));
    let unclosed = Reply::raw(open_stream(&[text.clone(), finish("stop")]));
    for reply in [unclosed, stream(&[text])] {
        assert_eq!(ask_script("local/m", vec![reply]).result.unwrap().text, "Hi");
    }
}

#[test]
fn a_completion_that_is_not_streamed_is_understood() {
    let call = json!({"id": "a", "function": {"name": "bash", "arguments": "{}"}});
    let body = json!({
        "choices": [{"message": {"content": "Hi", "tool_calls": [call]}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 2},
    });
    let asked = ask_script("local/m", vec![document("application/json", &body.to_string())]);
    let reply = asked.result.unwrap();
    assert_eq!((reply.text.as_str(), asked.streamed.as_str()), ("Hi", "Hi"));
    assert_eq!((reply.calls[0].name.as_str(), reply.usage.input_tokens), ("bash", 7));
}
