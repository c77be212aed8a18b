//! Tests the extensions that users bring from other coding agents: MCP servers, hooks, skills and
//! custom commands.

mod hooks;
mod mcp;
mod skills;

use crate::harness::model::Server;
use crate::harness::{Project, Ran};

fn run(project: &Project, server: &Server, args: &[&str]) -> Ran {
    let ran = Ran::of(&mut project.with_model(server, &[&["run", "Go", "--json"], args].concat()));
    ran.exits(0);
    ran
}
