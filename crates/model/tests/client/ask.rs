//! The test harness: builds clients and canned responses, and sends one question to a server.

use std::cell::RefCell;

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{
    Client, Conversation, Error, Message, ModelReply, ModelSettings, ReplyProgress, ToolDefinition,
};
use serde_json::{Value, json};

pub const KEY: &str = "sk-dummy-0123456789";
pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n";

pub fn settings(model: &str, base_url: String) -> ModelSettings {
    ModelSettings {
        model: Some(model.into()),
        base_url: Some(base_url),
        ..ModelSettings::default()
    }
}

pub fn with_keys(name: &str) -> Option<String> {
    (name.ends_with("_API_KEY") || name == "AWS_BEARER_TOKEN_BEDROCK").then(|| KEY.into())
}

pub fn client(model: &str, base_url: String) -> Client {
    Client::new(&settings(model, base_url), &with_keys).unwrap()
}

pub fn question() -> Conversation {
    let tool = ToolDefinition::new("bash", "Run a command.", json!({"type": "object"}));
    let mut conversation = Conversation::new("Be brief.".into(), vec![tool]);
    conversation.messages.push(Message::User { text: "Hello".into() });
    conversation
}

/// The result of one question, with the text and the retry reasons that were reported on the way.
pub struct AskResult {
    pub result: Result<ModelReply, Error>,
    pub streamed: String,
    pub retries: Vec<String>,
}

pub fn ask(client: &Client, conversation: &Conversation) -> AskResult {
    let (streamed, retries) = (RefCell::new(String::new()), RefCell::new(Vec::new()));
    let result = client.complete(conversation, &|| false, &|progress| match progress {
        ReplyProgress::Text(text) => streamed.borrow_mut().push_str(text),
        ReplyProgress::Reasoning(_) => {}
        ReplyProgress::Retry { reason, .. } => retries.borrow_mut().push(reason.to_owned()),
    });
    AskResult { result, streamed: streamed.take(), retries: retries.take() }
}

pub fn ask_script(model: &str, replies: Vec<Reply>) -> AskResult {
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
