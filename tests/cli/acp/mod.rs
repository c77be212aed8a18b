//! Tests `proofmark acp`, the Agent Client Protocol server for editors, with the official Python
//! client.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::installed::PROTOCOLS;
use crate::harness::model::{Reply, Server, bash, done, fix, serve, told, write};
use crate::harness::{PROOFMARK, Project, Ran, cart};

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/acp/client.py");

/// The messages that the test editor in `client.py` received, in order.
struct Seen(Vec<Value>);

impl Seen {
    /// Has the test editor carry out `steps` against `proofmark acp`, and collects its messages.
    fn of(project: &Project, server: &Server, steps: Value) -> Self {
        let mut client = project.program(PROTOCOLS.join("python"));
        client.args([CLIENT, &steps.to_string(), PROOFMARK, "acp", "--model", "local/scripted"]);
        let ran = Ran::of(client.args(["--base-url", &server.base_url()]));
        // The ACP library logs to stderr when a message does not fit its schema, so stderr must be
        // empty.
        assert_eq!(ran.exits(0).stderr, "");
        Self(ran.result().as_array().unwrap().clone())
    }

    /// The value at the JSON `pointer` in each message of this `kind`. Messages without it are
    /// skipped.
    fn all(&self, kind: &str, pointer: &str) -> Vec<Value> {
        let of_kind = self.0.iter().filter(|it| it["seen"] == kind);
        of_kind.filter_map(|it| it.pointer(pointer).cloned()).collect()
    }

    /// The text of all messages of this `kind`, joined together.
    fn text(&self, kind: &str) -> String {
        self.all(kind, "/content/text").iter().filter_map(Value::as_str).collect()
    }
}

#[test]
fn an_editor_sees_diffs_and_gives_approvals() {
    let project = Project::new(&[("a", "old\n")]);
    let question = json!({"question": "Which?", "choices": ["This", "That"]});
    let server = serve([
        Reply::call("edit_file", json!({"path": "a", "old": "old", "new": "new"})),
        bash("mkdir b"),
        bash("mkdir c"),
        write(&[("d", "no")]),
        Reply::call("ask_user", question),
        done(),
    ]);
    let choose = ["allow_once", "allow_always", "reject_once", "That"];
    let attach = [["file:///notes.md", "```\nnote"]];

    let seen = Seen::of(
        &project,
        &server,
        json!([{"new": []}, {"prompt": "Go", "choose": choose, "attach": attach}]),
    );

    assert_eq!(seen.all("initialized", "/protocolVersion"), [1]);
    assert_eq!(seen.all("response", "/modes/currentModeId"), ["ask"]);
    assert_eq!(seen.all("response", "/stopReason"), ["end_turn"]);
    let diff = json!({"type": "diff", "path": project.root.join("a"), "oldText": "old\n", "newText": "new\n"});
    assert_eq!(seen.all("tool_call_update", "/content/0")[0], diff);
    assert_eq!(seen.all("permission", "/options/1/name")[1], "Always: save Bash(mkdir:*)");
    assert_eq!(seen.all("tool_call", "/kind")[..4], ["edit", "execute", "execute", "edit"]);
    assert_eq!(
        seen.all("tool_call_update", "/status")[..4],
        ["completed", "completed", "completed", "failed"]
    );
    assert_eq!(seen.text("agent_message_chunk"), "Done. All tests pass.");
    assert_eq!(project.sh("ls; cat a"), "a\nb\nc\nnew\n");
    assert_eq!(told(&server, "tool")[4], "The user answered: That");
    assert!(told(&server, "user")[0].ends_with("notes.md holds:\n````\n```\nnote\n````"));
}

#[test]
fn cancel_stops_a_stream_an_approval_and_a_command() {
    let project = Project::new(&[]);
    let server =
        serve([Reply::text("Hm").then_silence(), bash("touch a"), bash("sleep 600"), done()]);
    let steps = json!([
        {"new": []},
        {"prompt": "One", "cancel_at": "agent_message_chunk"},
        {"prompt": "Two", "choose": ["cancel"]},
        {"mode": "auto"},
        {"prompt": "Three", "cancel_at": "tool_call"},
        {"prompt": "Four"},
    ]);

    let seen = Seen::of(&project, &server, steps);

    let reasons = seen.all("response", "/stopReason");
    assert_eq!(reasons, ["cancelled", "cancelled", "cancelled", "end_turn"]);
    assert!(!project.has("a"));
}

#[test]
fn a_session_is_loaded_by_a_later_process_and_has_the_gate() {
    let (project, server) = (cart::project(), serve([fix(), done()]));
    let first =
        Seen::of(&project, &server, json!([{"new": []}, {"mode": "auto"}, {"prompt": "Mend it"}]));
    let id = &first.all("response", "/sessionId")[0];
    let gate = format!("/gate --check '{}'", cart::CHECK);

    let seen = Seen::of(
        &project,
        &server,
        json!([{"load": "abc"}, {"load": id}, {"prompt": gate}, {"prompt": "/plan"}, {"prompt": "Fails"}]),
    );

    assert_eq!(seen.text("user_message_chunk"), "Mend it");
    assert!(seen.text("agent_message_chunk").contains("```\nAccepted:"));
    assert_eq!(seen.all("available_commands_update", "/availableCommands/0/name"), ["gate"]);
    assert_eq!(seen.all("current_mode_update", "/currentModeId"), ["plan"]);
    let errors = json!(seen.all("error", "/message")).to_string();
    assert!(
        errors.contains("no conversation abc") && errors.contains("no more replies"),
        "{errors}"
    );
}

#[test]
fn an_editors_own_mcp_servers_are_started() {
    let server = serve([Reply::call("mcp__s__variable", json!({"name": "MINE"})), done()]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/extensions/server.py");
    let env = json!([{"name": "MINE", "value": "yes"}]);
    let spec =
        json!({"name": "s", "command": PROTOCOLS.join("python"), "args": [script], "env": env});

    Seen::of(
        &Project::folder(),
        &server,
        json!([{"new": [spec]}, {"prompt": "Go", "choose": ["allow_once"]}]),
    );

    assert_eq!(told(&server, "tool"), ["yes"]);
}

#[test]
fn a_bad_message_gets_an_error_and_the_next_is_served() {
    let project = Project::folder();
    let request = |id, method, params| {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
    };
    let lines = [
        "not json".into(),
        "x".repeat(17 << 20),
        String::new(),
        request(1, "nothing", json!({})),
        request(2, "session/prompt", json!({"sessionId": "ab", "prompt": []})),
        json!({"jsonrpc": "2.0", "method": "session/cancel"}).to_string(),
        request(3, "initialize", json!({"protocolVersion": 9})),
        request(4, "session/new", json!({"cwd": project.root})),
    ];
    let mut command = project.command(&["acp", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

    child.stdin.take().unwrap().write_all(lines.join("\r\n").as_bytes()).unwrap();

    let ran = Ran::from(child.wait_with_output().unwrap());
    let answers: Vec<_> =
        ran.exits(0).lines().iter().map(|it| json!([it["id"], it["error"]["code"]])).collect();
    assert_eq!(
        json!(answers),
        json!([[null, -32700], [null, -32700], [1, -32601], [2, -32602], [3, null], [4, -32602]])
    );
    ran.says("no model is configured");
}

#[test]
fn an_editor_sends_images_and_sees_reasoning_and_live_output() {
    let project = Project::new(&[]);
    project.configure("show_reasoning = true\n[permissions]\nmode = 'auto'");
    let server = serve([bash("echo early; sleep 1").after_reasoning("Hm."), done()]);
    let steps = json!([{"new": []}, {"prompt": "See", "images": ["dGV4dA=="]}, {"prompt": "See", "images": ["iVBORw0KGgo="]}, {"prompt": "!echo", "attach": [["notes", "touch ran"]]}]);

    let seen = Seen::of(&project, &server, steps);

    assert_eq!(seen.all("initialized", "/agentCapabilities/promptCapabilities/image"), [true]);
    assert!(seen.all("error", "/message")[0].as_str().unwrap().contains("is not a PNG"));
    assert!(server.requests()[0].to_string().contains("data:image/png;base64,iVBORw0KGgo="));
    assert_eq!(seen.text("agent_thought_chunk"), "Hm.");
    assert_eq!(seen.all("tool_call_update", "/status"), ["in_progress", "completed", "completed"]);
    assert!(!project.has("ran"));
}
