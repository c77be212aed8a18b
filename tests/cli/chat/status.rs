//! Tests `/status`, `/mcp` and `/init`.

use serde_json::json;

use super::AUTO;
use crate::harness::Project;
use crate::harness::installed::PROTOCOLS;
use crate::harness::model::{bash, done, serve, told, write};

#[test]
fn status_says_what_fills_the_context() {
    let project = Project::new(&[("AGENTS.md", &"Be brief. ".repeat(800))]);
    project.configure("context_window = 100000");
    let server = serve([bash("head -c 20000 /dev/zero | tr '\\0' x"), done()]);
    let pane = project.chat(&server, 100, AUTO);

    pane.enter("/status")
        .shows("model local/scripted at http")
        .ends_with("context 0 tokens of 100.0k");
    pane.enter("Go")
        .ends_with("Done.")
        .enter("/status")
        .shows("instructions 2.1k")
        .shows("tool output 5.0k");
}

#[test]
fn mcp_lists_each_server_with_its_tools_or_its_fault() {
    let (project, server) = (Project::new(&[]), serve([done()]));
    project.chat(&server, 80, &[]).enter("/mcp").shows("No MCP server is running");
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/extensions/server.py");
    let servers = json!({"broken": {"command": "false"}, "sample": {"command": PROTOCOLS.join("python"), "args": [sample]}});
    project.write(
        project.home.join(".config/proofmark/mcp.json"),
        json!({"mcpServers": servers}).to_string(),
    );
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").ends_with("Done.").enter("/mcp");

    pane.shows("broken: failed, since").shows("sample: ready, with add, die, drop.all");
}

#[test]
fn init_has_the_agent_write_the_projects_instructions() {
    let (project, server) =
        (Project::new(&[]), serve([write(&[("AGENTS.md", "Run make.")]), done(), done()]));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("/init").ends_with("Done.");
    assert!(told(&server, "user")[0].starts_with("Write an AGENTS.md"));

    pane.enter("/new").shows("new conversation").enter("Go").ends_with("> Go Done.");
    assert!(told(&server, "system")[0].contains("Run make."));
}
