//! The test harness: a temporary project in which an agent runs against a scripted model.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

use proofmark_agent::{Agent, AgentSettings, Budget, Error, Event, Limits, TurnOutcome};
use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, ModelSettings, Price};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    pub sandbox: Sandbox,
    pub settings: AgentSettings,
    pub limits: Limits,
    pub price: Option<Price>,
}

pub struct TurnResult {
    pub outcome: Result<TurnOutcome, Error>,
    pub events: Vec<Event>,
    pub requests: Vec<Value>,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sandbox = Sandbox::in_process(folder.path()).unwrap();
        let (settings, limits) = Default::default();
        Project { folder, sandbox, settings, limits, price: None }
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn client(&self, server: &Server) -> Client {
        let settings = ModelSettings {
            model: Some("local/scripted".into()),
            base_url: Some(server.base_url()),
            price: self.price,
            ..ModelSettings::default()
        };
        Client::new(&settings, &|_| None).unwrap()
    }

    pub fn run(&self, replies: Vec<Reply>) -> TurnResult {
        self.run_against(&Server::start(replies).unwrap())
    }

    pub fn run_against(&self, server: &Server) -> TurnResult {
        let (client, budget) = (self.client(server), Budget::new(self.limits));
        let events = RefCell::new(Vec::new());
        let record = |event| events.borrow_mut().push(event);
        let mut agent = Agent::new(&client, &budget, self.settings.clone());
        let outcome = agent.send("Do the task.", &self.sandbox, &Cancel::default(), &record);
        TurnResult { outcome, events: events.take(), requests: server.requests() }
    }

    /// Makes one tool call and returns the result that the model reads, as `Ok` if the call
    /// succeeded.
    pub fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let run = self.run(vec![Reply::call(name, arguments), Reply::text("Done.")]);
        assert_eq!(run.outcome.as_ref().unwrap(), &finished("Done."));
        run.results().remove(0)
    }
}

impl TurnResult {
    pub fn results(&self) -> Vec<Result<String, String>> {
        let result = |event: &Event| match event.clone() {
            Event::ToolResult { ok, output, .. } => Some(if ok { Ok(output) } else { Err(output) }),
            _ => None,
        };
        self.events.iter().filter_map(result).collect()
    }
}

pub fn finished(answer: &str) -> TurnOutcome {
    TurnOutcome::Finished { answer: answer.into() }
}

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// A stream of one chunk, with no usage. Without a finish reason, the stream counts as cut off.
pub fn chunk(delta: Value, finish_reason: Option<&str>) -> Reply {
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": finish_reason}]});
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close";
    Reply::raw(format!("{head}\r\n\r\ndata: {chunk}\n\n"))
}

pub fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}
