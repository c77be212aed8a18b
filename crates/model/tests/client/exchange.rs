//! Clients, canned answers, and one question put to a server.

use std::cell::RefCell;

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Conversation, Error, Message, ModelChoice, Progress, Tool, Turn};
use serde_json::{Value, json};

pub const KEY: &str = "sk-dummy-0123456789";
pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n";

pub fn choice(model: &str, base_url: String) -> ModelChoice {
    ModelChoice { model: Some(model.into()), base_url: Some(base_url), ..ModelChoice::default() }
}

pub fn with_keys(name: &str) -> Option<String> {
    name.ends_with("_API_KEY").then(|| KEY.into())
}

pub fn client(model: &str, base_url: String) -> Client {
    Client::new(&choice(model, base_url), &with_keys).unwrap()
}

pub fn question() -> Conversation {
    let tool = Tool::new("bash", "Run a command.", json!({"type": "object"}));
    let mut conversation = Conversation::new("Be brief.".into(), vec![tool]);
    conversation.messages.push(Message::User { text: "Hello".into() });
    conversation
}

pub struct Exchange {
    pub result: Result<Turn, Error>,
    pub streamed: String,
    pub retries: Vec<String>,
}

pub fn ask(client: &Client, conversation: &Conversation) -> Exchange {
    let (streamed, retries) = (RefCell::new(String::new()), RefCell::new(Vec::new()));
    let result = client.complete(conversation, &|| false, &|progress| match progress {
        Progress::Text(text) => streamed.borrow_mut().push_str(text),
        Progress::Retry { reason, .. } => retries.borrow_mut().push(reason.to_owned()),
        other => panic!("unexpected {other:?}"),
    });
    Exchange { result, streamed: streamed.take(), retries: retries.take() }
}

pub fn ask_script(model: &str, replies: Vec<Reply>) -> Exchange {
    let server = Server::start(replies).unwrap();
    ask(&client(model, server.base_url()), &question())
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// A response that stops after `chunks`, with no closing event.
pub fn open_stream(chunks: &[Value]) -> String {
    chunks.iter().fold(STREAM_HEAD.into(), |body, chunk| format!("{body}data: {chunk}\n\n"))
}

pub fn stream(chunks: &[Value]) -> Reply {
    Reply::raw(open_stream(chunks) + "data: [DONE]\n\n")
}

pub fn document(content_type: &str, body: &str) -> Reply {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nConnection: close");
    Reply::raw(format!("{head}\r\n\r\n{body}"))
}
