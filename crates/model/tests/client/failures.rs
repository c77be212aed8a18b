//! What is retried, what fails at once, and what the user is told.

use std::cell::Cell;
use std::net::TcpListener;

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Error};
use serde_json::{Value, json};

use crate::ask::*;
use crate::raw_server::{RawResponse, RawServer};

fn partial_reply() -> Value {
    let call = json!({"id": "a", "function": {"name": "bash", "arguments": "{}"}});
    delta(json!({"content": "Half", "tool_calls": [call]}))
}

fn busy(status: u16, retry_after: u32) -> Reply {
    let head = format!("HTTP/1.1 {status} Busy\r\nRetry-After: {retry_after}\r\nConnection: close");
    Reply::raw(format!("{head}\r\n\r\ntry\nlater"))
}

fn assert_dropped_and_retried(asked: AskResult, reason: &str) {
    let reply = asked.result.unwrap();
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("Whole", 0));
    assert!(matches!(&asked.retries[..], [only] if only.contains(reason)), "{:?}", asked.retries);
}

fn assert_recovers_from(fault: Reply, reason: &str) {
    assert_dropped_and_retried(ask_script("local/m", vec![fault, Reply::text("Whole")]), reason);
}

fn fails_at_once(reply: Reply) -> Error {
    let asked = ask_script("deepseek/m", vec![reply]);
    assert_eq!(asked.retries, [""; 0]);
    asked.result.unwrap_err()
}

#[test]
fn an_error_event_under_a_200_is_retried() {
    let error = json!({"error": {"code": "server_error", "message": "upstream died"}});
    assert_recovers_from(stream(&[partial_reply(), error]), "upstream died");
}

#[test]
fn a_reply_that_the_provider_breaks_off_is_retried() {
    let reason = "insufficient_system_resource";
    assert_recovers_from(stream(&[partial_reply(), finish(reason)]), reason);
}

#[test]
fn a_cut_stream_is_retried() {
    let partial = open_stream(&[partial_reply()]);
    assert_recovers_from(Reply::raw(partial.clone()), "ended early");
    let short = partial.replace("Connection: close", "Content-Length: 9999");
    assert_recovers_from(Reply::raw(short), "connection broke");
}

#[test]
fn an_empty_or_garbled_stream_is_retried() {
    assert_recovers_from(stream(&[]), "ended early");
    assert_recovers_from(Reply::raw(format!("{STREAM_HEAD}data: {{\"cho\n\n")), "garbled");
}

#[test]
fn a_silent_stream_is_retried() {
    let impatient = |name: &str| (name == "PROOFMARK_STREAM_TIMEOUT").then(|| "1".into());
    for before_silence in [String::new(), open_stream(&[partial_reply()])] {
        let whole = open_stream(&[delta(json!({"content": "Whole"})), finish("stop")]);
        let server =
            RawServer::start(vec![RawResponse::Stall(before_silence), RawResponse::Whole(whole)]);
        let client = Client::new(&settings("local/m", server.base_url), &impatient).unwrap();
        assert_dropped_and_retried(ask(&client, &question()), "went silent");
    }
}

#[test]
fn a_busy_provider_is_retried() {
    for status in [408, 429, 500, 503, 529] {
        assert_recovers_from(busy(status, 0), &format!("HTTP {status} try later"));
    }
}

#[test]
fn retries_run_out() {
    let error = ask_script("local/m", vec![busy(503, 0); 20]).result.unwrap_err();
    assert_eq!(error.to_string(), "the provider failed 9 times in a row: HTTP 503 try later");
}

#[test]
fn a_refused_key_fails_at_once_naming_its_variable_and_not_its_value() {
    let message = format!("no good: {KEY}");
    let as_event = stream(&[json!({"error": {"code": 402, "message": message}})]);
    for reply in [Reply::error(401, &message), Reply::error(402, &message), as_event] {
        let error = fails_at_once(reply);
        assert!(error.to_string().contains("DEEPSEEK_API_KEY"), "{error}");
        assert!(!format!("{error} {error:?}").contains(KEY), "{error:?}");
    }
}

#[test]
fn an_overflow_is_known_by_its_text_under_any_status() {
    let upstream =
        json!({"message": "Provider returned error", "metadata": {"raw": "Prompt is too long"}});
    for reply in [
        Reply::error(400, "This model's maximum context length is 8192 tokens"),
        Reply::error(400, "the request exceeds the available context size"),
        Reply::error(500, "Context size has been exceeded."),
        stream(&[json!({"error": upstream})]),
    ] {
        let error = fails_at_once(reply);
        assert!(matches!(error, Error::ContextOverflow { .. }), "{error}");
    }
}

#[test]
fn a_filtered_reply_is_an_error() {
    let error = fails_at_once(stream(&[partial_reply(), finish("content_filter")]));
    assert!(matches!(error, Error::Declined { .. }), "{error}");
}

#[test]
fn some_other_service_at_the_address_fails_at_once() {
    for reply in [document("text/html", "<h1>Welcome</h1>"), document("application/json", "{}")] {
        let error = fails_at_once(reply);
        assert!(matches!(error, Error::NotACompletion { .. }), "{error}");
    }
}

#[test]
fn a_refused_connection_fails_at_once_naming_the_address() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let asked = ask(&client("local/m", format!("http://{closed}/v1")), &question());
    assert_eq!(asked.retries, [""; 0]);
    let error = asked.result.unwrap_err();
    let expected = format!("cannot reach http://{closed}/v1: Connection refused");
    assert!(error.to_string().starts_with(&expected), "{error}");
    assert!(error.hint().is_some() && !error.is_usage());
}

/// Asks, and stops at the first sign of progress.
fn stop_early(client: &Client) -> Error {
    let progressed = Cell::new(false);
    client.complete(&question(), &|| progressed.get(), &|_| progressed.set(true)).unwrap_err()
}

#[test]
fn stopping_hangs_up_on_a_running_stream() {
    let server = RawServer::start(vec![RawResponse::Stall(open_stream(&[partial_reply()]))]);
    let client = client("local/m", server.base_url.clone());
    assert!(matches!(stop_early(&client), Error::Stopped));
    assert!(server.next_served().body.contains("Hello"));
}

#[test]
fn stopping_ends_the_wait_for_a_retry() {
    let server = Server::start(vec![busy(429, 100)]).unwrap();
    assert!(matches!(stop_early(&client("local/m", server.base_url())), Error::Stopped));
    assert_eq!(server.requests().len(), 1);
}
