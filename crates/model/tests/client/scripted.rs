//! The scripted server, as the client sees it.

use std::thread;

use proofmark_model::scripted::{Reply, Server};
use serde_json::json;

use crate::ask::{ask, client, question};

#[test]
fn a_script_plays_in_order_and_then_says_that_it_is_over() {
    let call = Reply::call("bash", json!({"command": "ls"}));
    let server = Server::start(vec![call, Reply::text("All done.")]).unwrap();
    let client = client("local/m", server.base_url());
    let next = || ask(&client, &question()).result;

    let first = next().unwrap();
    assert_eq!(first.calls[0].arguments, r#"{"command":"ls"}"#);
    assert!(first.usage.input_tokens > 0 && first.usage.output_tokens > 0);
    assert_eq!(next().unwrap().text, "All done.");
    assert!(next().unwrap_err().to_string().contains("HTTP 400 the script has no more replies"));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn threads_share_a_client_and_each_gets_its_own_answer() {
    let echo = |request: &serde_json::Value| {
        Reply::text(request["messages"][0]["content"].as_str().unwrap())
    };
    let server = Server::respond(echo).unwrap();
    let client = &client("local/m", server.base_url());
    thread::scope(|scope| {
        for name in ["one", "two", "three", "four"] {
            scope.spawn(move || {
                let mut conversation = question();
                conversation.system = name.into();
                assert_eq!(ask(client, &conversation).result.unwrap().text, name);
            });
        }
    });
}
