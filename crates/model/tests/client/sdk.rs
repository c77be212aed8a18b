//! Checks our requests and the scripted server's replies against the providers' official Python
//! SDKs.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Image, Message, ModelSettings};
use serde_json::json;

use crate::ask::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk");

fn run(command: &mut Command, input: &str) {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?}");
}

#[test]
#[ignore = "installs the official SDKs from PyPI; scripts/test runs it"]
fn the_official_types_accept_every_request_and_event() {
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("provider-sdks");
    if !venv.join("bin/pip").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv), "");
    }
    let install = ["install", "--quiet", "--no-compile", "--requirement", "requirements.txt"];
    run(Command::new(venv.join("bin/pip")).args(install).current_dir(FOLDER), "");

    let reply = Reply::calls("Look here.", [("bash", json!({"x": 1}))]).after_reasoning("Hm.");
    let server = Server::respond(move |_| reply.clone()).unwrap();
    // Each model is asked twice, so that its request holds both its own replies and the other
    // models'.
    let models = ["gemini/m", "anthropic/m", "anthropic/claude-haiku-4-5", "bedrock/m", "openai/m"];
    let mut conversation = question();
    conversation.messages.push(Message::Image(Image::new("a.png", b"\x89PNG").unwrap()));
    for (model, shows_reasoning) in
        [false, true].into_iter().flat_map(|it| models.map(|model| (model, it)))
    {
        let settings = ModelSettings {
            effort: Some("high".into()),
            shows_reasoning,
            ..settings(model, server.base_url())
        };
        let reply =
            ask(&Client::new(&settings, &with_keys).unwrap(), &conversation).result.unwrap();
        let call_id = reply.calls[0].id.clone();
        let result = Message::ToolResult { call_id, ok: false, output: "No.".into() };
        conversation.messages.extend([Message::Assistant(reply), result]);
    }
    let mut check = Command::new(venv.join("bin/python"));
    check.arg("check.py").arg(server.base_url()).current_dir(FOLDER).env_clear();
    run(&mut check, &json!(server.requests()).to_string());
}
