//! Replies for a scripted model server, and `proofmark` commands that use such a server.

use std::process::Command;

pub use proofmark_model::scripted::{Reply, Server};
use serde_json::json;

use super::{Project, Ran, cart};

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

pub fn write(files: &[(&str, &str)]) -> Reply {
    let call =
        |(path, content): &(&str, &str)| ("write_file", json!({"path": path, "content": content}));
    Reply::calls("", files.iter().map(call))
}

pub fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit_file", json!({"path": path, "old": old, "new": new}))
}

/// Two replies that write `script` to a file and run it. The permission rules do not read files,
/// so the script may hold commands that they would refuse.
pub fn script(script: &str) -> [Reply; 2] {
    [write(&[("$PROOFMARK_SCRATCH/script", script)]), bash("sh \"$PROOFMARK_SCRATCH/script\"")]
}

/// A final reply with no tool call, which ends the turn. It claims success whatever happened.
pub fn done() -> Reply {
    Reply::text("Done. All tests pass.")
}

/// A reply that fixes the cart's bug and adds a test for it.
pub fn fix() -> Reply {
    let edit =
        json!({"path": "cart.py", "old": "sum(price for", "new": "sum(price * quantity for"});
    let tests = json!({"path": "test_cart.py", "content": ([cart::TESTS, cart::PROOF].concat())});
    Reply::calls("", [("edit_file", edit), ("write_file", tests)])
}

/// Starts a model server on loopback that gives `replies` in order, one for each request.
pub fn serve(replies: impl IntoIterator<Item = Reply>) -> Server {
    Server::start(replies.into_iter().collect()).unwrap()
}

/// The text of each message with this `role`, such as "user" or "tool", in the last request.
pub fn told(server: &Server, role: &str) -> Vec<String> {
    let request = server.requests().pop().expect("the model was asked");
    let messages = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == role);
    messages.map(|message| message["content"].as_str().unwrap().into()).collect()
}

impl Project {
    /// A `proofmark` command that uses `server` as its model, not yet started. A solo `solve` gets
    /// `--no-review`, so that a test of the worker and the gate need not script a verifier.
    pub fn with_model(&self, server: &Server, args: &[&str]) -> Command {
        let mut command = self.with_model_and_defaults(server, args);
        command.args(
            (args.first() == Some(&"solve") && !args.contains(&"--team")).then_some("--no-review"),
        );
        command
    }

    pub fn with_model_and_defaults(&self, server: &Server, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.args(["--model", "local/scripted", "--base-url", &server.base_url()]);
        command
    }

    /// Runs `proofmark run --json` with a model that gives `replies` and then says that it is done.
    pub fn run(&self, replies: impl IntoIterator<Item = Reply>) -> (Ran, Server) {
        let server = serve(replies.into_iter().chain([done()]));
        (Ran::of(&mut self.with_model(&server, &["run", "Go", "--json"])), server)
    }

    /// `proofmark solve --json` on the cart's task and check, not yet started.
    pub fn solving(&self, server: &Server, args: &[&str]) -> Command {
        self.with_model(
            server,
            &[&["solve", cart::TASK, "--json", "--check", cart::CHECK], args].concat(),
        )
    }

    pub fn solve(&self, server: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.solving(server, args))
    }
}

/// Asserts that each request has the same tools as the previous one and only appends messages, so
/// that a provider's prompt cache would serve it.
#[track_caller]
pub fn assert_prefix_holds(server: &Server) {
    for pair in server.requests().windows(2) {
        let [earlier, later] = [0, 1].map(|index| pair[index]["messages"].as_array().unwrap());
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
        assert!(later.starts_with(earlier), "{earlier:?}\nis not the start of\n{later:?}");
    }
}

/// The names of the tools in the last request.
pub fn tools(server: &Server) -> Vec<String> {
    let request = server.requests().pop().expect("the model was asked");
    let tools = request["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
}

/// A PNG image of one pixel.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0:~\x9bU\
    \0\0\0\nIDATx\x9cc`\0\0\0\x02\0\x01H\xaf\xa4q\0\0\0\0IEND\xaeB`\x82";
/// How every PNG image starts in Base64.
pub const PNG_IN_BASE64: &str = "iVBORw0KGgo";

/// A chat-completions stream of exactly these choices, for what the scripted server never sends.
pub fn chunks(choices: &[serde_json::Value]) -> Reply {
    let events: String =
        choices.iter().map(|it| format!("data: {}\n\n", json!({"choices": [it]}))).collect();
    Reply::raw(format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{events}data: [DONE]\n\n"
    ))
}
