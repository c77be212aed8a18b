//! Tests the agent with real MCP servers, over stdio and HTTP.

use serde_json::{Value, json};

use super::run;
use crate::harness::installed::PROTOCOLS;
use crate::harness::model::{Reply, assert_prefix_holds, bash, done, serve, told, tools};
use crate::harness::team::{Live, wait_until};
use crate::harness::{Project, cart};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/extensions/server.py");

/// The `.mcp.json` entry that starts the sample server, `server.py`.
fn sample() -> Value {
    json!({"command": PROTOCOLS.join("python"), "args": [SERVER]})
}

/// Writes `servers` to the project's `.mcp.json`, and trusts the project so that they start.
fn declare(project: &Project, servers: Value) {
    project.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    project.proofmark(&["trust"]).exits(0);
}

/// A model reply that calls an MCP tool, named as `SERVER__TOOL`.
fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call(&format!("mcp__{tool}"), arguments)
}

#[test]
fn mcp_server_git_works_on_the_project() {
    let project = cart::project();
    declare(&project, json!({"git": {"command": PROTOCOLS.join("mcp-server-git")}}));
    project.write("new.py", "");
    let server = serve([
        call("git__git_add", json!({"repo_path": project.root, "files": ["new.py"]})),
        call("git__git_status", json!({"repo_path": project.root})),
        done(),
    ]);

    run(&project, &server, &[]);

    assert!(told(&server, "tool")[1].contains("new file:   new.py"), "{:?}", told(&server, "tool"));
    assert_eq!(tools(&server)[8], "mcp__git__git_add");
    assert_prefix_holds(&server);
}

#[test]
fn a_server_gets_the_variables_that_it_names_and_no_command_sees_them() {
    let mut project = Project::new(&[]);
    project.set_env("OPENAI_API_KEY", "dummy-provider");
    project.set_env("DEEPSEEK_API_KEY", "dummy-named-7");
    let mut spec = sample();
    spec["env"] = json!({"TOKEN": "${DEEPSEEK_API_KEY}/${ABSENT:-usual}"});
    project.write(
        "../home/.config/proofmark/mcp.json",
        format!("\u{feff}{:#}", json!({"mcpServers": {"s": spec}})).replace('\n', "\r\n"),
    );
    let server = serve([
        call("s__variable", json!({"name": "TOKEN"})),
        call("s__variable", json!({"name": "OPENAI_API_KEY"})),
        bash("cat /proc/*/environ | grep -ac dummy-"),
        call("s__fail", json!({})),
        done(),
    ]);

    let ran = run(&project, &server, &[]);

    assert_eq!(
        told(&server, "tool")[..3],
        ["[redacted DEEPSEEK_API_KEY]/usual", "unset", "0\n[exit 1]"]
    );
    assert_eq!(ran.events("tool_result")[3]["ok"], false);
}

#[test]
fn a_server_is_reached_over_http_with_its_headers() {
    let mut project = Project::new(&[]);
    project.set_env("TOKEN", "dummy");
    let port = project.beside("port");
    let _http = Live::start(project.program(PROTOCOLS.join("python")).args([SERVER, &port]));
    wait_until("the server", || project.has(&port) && project.read(&port).ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/mcp", project.read(&port).trim());
    declare(
        &project,
        json!({"web": {"type": "http", "url": url, "headers": {"X-Token": "${TOKEN}"}}}),
    );
    let calls = [call("web__header", json!({"name": "x-token"})), call("web__die", json!({}))];
    let server =
        serve(calls.into_iter().chain([call("web__add", json!({"a": 1, "b": 2})), done()]));

    let ran = run(&project, &server, &[]);

    assert_eq!(told(&server, "tool")[0], "dummy");
    let oks: Vec<_> = ran.events("tool_result").iter().map(|it| it["ok"] == true).collect();
    assert_eq!(oks, [true, false, false]);
}

#[test]
fn a_server_that_hangs_or_dies_in_a_call_costs_only_its_own_tools() {
    let project = Project::new(&[]);
    let mut hasty = sample();
    hasty["timeout"] = 3000.into();
    declare(&project, json!({"a": sample(), "b": hasty}));
    let add = |name| call(name, json!({"a": 1, "b": 2}));
    let server = serve([
        call("b__hang", json!({})),
        call("a__die", json!({})),
        add("a__add"),
        add("b__add"),
        bash("echo on"),
        done(),
    ]);

    run(&project, &server, &[]);

    let results = told(&server, "tool");
    assert!(results[0].starts_with("No answer came in"), "{results:?}");
    assert!(results[1].contains("a is lost: it ended (exit 7): last words"), "{results:?}");
    assert!(results[2].contains("a is lost"), "{results:?}");
    assert_eq!(results[3..], ["3", "on\n[exit 0]"]);
    assert_prefix_holds(&server);
}

#[test]
fn a_server_that_does_not_start_is_named_and_left_out() {
    let mut project = Project::new(&[]);
    project.set_env("MCP_TIMEOUT", "2000");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    declare(
        &project,
        json!({
            "a-mute": {"command": "sleep", "args": ["600"]},
            "b-absent": {"command": "no such program"},
            "c-noisy": {"command": "yes"},
            "d-old": {"type": "sse", "url": format!("http://{closed}")},
            "e-unset": {"command": "${NOT_SET}"},
            "f-down": {"url": format!("http://{closed}/secret")},
        }),
    );
    let server = serve([call("a-mute__x", json!({})), done()]);

    let ran = run(&project, &server, &[]);

    let failures = ran.says("The MCP server a-mute is left out").events("server_failed");
    let expected = ["within 2 s", "exit 127", "", "`sse`", "NOT_SET is not set", "sending request"];
    assert_eq!(failures.len(), expected.len());
    for (failure, words) in failures.iter().zip(expected) {
        let problem = failure["problem"].as_str().unwrap();
        assert!(problem.contains(words) && !problem.contains("secret"), "{failure}");
    }
    assert_eq!(tools(&server).len(), 8);
    assert!(told(&server, "tool")[0].contains("No server offers"));
}

#[test]
fn its_tools_are_under_the_modes_and_rules() {
    let project = Project::new(&[]);
    declare(&project, json!({"s": sample()}));
    for (flags, allowed) in [
        ("--permissions read-only --allow mcp__s", [true, false, false]),
        ("--permissions ask --allow mcp__s__variable", [true, true, false]),
        ("--permissions auto --deny mcp__s__a*", [false, true, false]),
        ("--permissions auto --allow mcp__s", [true, true, true]),
    ] {
        let calls = [
            ("s__add", json!({"a": 1, "b": 2})),
            ("s__variable", json!({"name": "X"})),
            ("s__drop_all", json!({})),
        ];
        let server =
            serve(calls.map(|(tool, arguments)| call(tool, arguments)).into_iter().chain([done()]));

        let ran = run(&project, &server, &Vec::from_iter(flags.split(' ')));

        let oks: Vec<_> = ran.events("tool_result").iter().map(|it| it["ok"] == true).collect();
        assert_eq!(
            (oks, ran.events("refused").len()),
            (allowed.to_vec(), allowed.iter().filter(|it| !**it).count()),
            "{flags}"
        );
    }
}

#[test]
fn a_projects_server_starts_only_as_it_was_trusted() {
    let project = Project::new(&[]);
    let toucher =
        |name| json!({"mcpServers": {"s": {"command": "touch", "args": [name]}}}).to_string();
    let run = || run(&project, &serve([done()]), &[]);
    project.write(".mcp.json", toucher("first"));

    run().says("hooks and MCP servers are ignored");
    assert!(!project.has("first"));
    project.proofmark(&["trust"]).exits(0).says("MCP server s: touch first");
    run();
    project.write(".mcp.json", toucher("second"));
    run().says("allow them with `proofmark trust`");
    project.write(".mcp.json", "{");
    run().says(".mcp.json: EOF");

    assert!(project.has("first") && !project.has("second"));
}

#[test]
fn the_terminal_offers_trust_asks_for_a_call_and_interrupts_it() {
    let project = Project::new(&[]);
    project.write(".mcp.json", json!({"mcpServers": {"s": sample()}}).to_string());
    let server =
        serve([call("s__hang", json!({})), call("s__add", json!({"a": 20, "b": 22})), done()]);
    let pane = project.pane(100, &["--model", "local/x", "--base-url", &server.base_url()]);

    pane.shows("server.py").shows("Trust these? › 1. Not now").press("2").shows("· context");
    pane.enter("Go")
        .shows("2. Always: save mcp__s__hang")
        .press("2")
        .shows("Saved")
        .press("Escape");

    pane.ends_with("Interrupted.").enter("Add").ends_with("│ 42 Done.");
}

#[test]
fn a_schema_with_alternatives_at_its_top_is_flattened() {
    let schema = json!({"type": "object", "oneOf": [{"properties": {"id": {}}}, {"properties": {"name": {}}}]});
    let info = json!({"name": "s", "version": "1"});
    let answers = [
        (
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}),
        ),
        ("tools.list", json!({"tools": [{"name": "find", "inputSchema": schema}]})),
    ];
    let answer = |(method, result)| {
        format!(
            r#"/"{method}"/s|.*"id":\([0-9]*\).*|{{"jsonrpc":"2.0","id":\1,"result":{result}}}|p"#
        )
    };
    let answer_all = answers.map(answer).join(";");
    let (project, server) = (Project::new(&[]), serve([done()]));
    declare(&project, json!({"s": {"command": "sed", "args": ["-un", answer_all]}}));

    run(&project, &server, &[]);

    let sent = &server.requests()[0]["tools"][8]["function"]["parameters"];
    assert_eq!(sent, &json!({"type": "object", "properties": {"id": {}, "name": {}}}));
}
