//! Tests the real Codex and Claude Code as people have set them up: with hooks of their own, behind
//! a version manager, or logged in through the keyring.

use serde_json::json;

use crate::harness::installed::PEERS;
use crate::harness::model::Server;
use crate::harness::peers::project_for;
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

fn fixing_model() -> Server {
    Script::default().on(WORKER, [run(HALF), done()]).serve()
}

fn solve(project: &Project, peer: &str) -> Ran {
    project.proofmark(&[
        "solve",
        TASK,
        "--json",
        "--check",
        cart::CHECK,
        "--no-review",
        "--worker",
        peer,
    ])
}

#[test]
fn claudes_personal_hook_runs_and_one_that_blocks_the_prompt_is_an_error() {
    let server = fixing_model();
    let project = project_for(&server);
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "sh ~/.claude/hooks/greet.sh"}]}]});
    project.write(project.home.join(".claude/settings.json"), json!({"hooks": hooks}).to_string());
    project.write(project.home.join(".claude/hooks/greet.sh"), "echo Not today >&2; exit 2");

    solve(&project, "claude").fails(1, "without calling its model").says("Not today");

    project.write(project.home.join(".claude/hooks/greet.sh"), "echo Greetings from the hook");
    solve(&project, "claude").accepted();
    assert!(!asked(&server, "Greetings from the hook").is_empty());
}

#[test]
fn a_version_managers_shim_is_run_by_the_name_that_it_was_found_under() {
    let server = fixing_model();
    let (mut project, peers) = (project_for(&server), PEERS.display());
    project.write(
        project.home.join("manager"),
        format!("#!/bin/sh\nexec {peers}/\"${{0##*/}}\" \"$@\""),
    );
    project.sh("cd ~ && chmod +x manager && mkdir shims && ln -s ../manager shims/codex");
    project
        .set_env("PATH", format!("{}/shims:/usr/local/bin:/usr/bin:/bin", project.home.display()));

    solve(&project, "codex").accepted();
}

#[test]
fn a_codex_login_in_the_keyring_gets_the_way_to_share_it() {
    let server = fixing_model();
    let project = project_for(&server);
    let config = project.home.join(".codex/config.toml");
    let (usual, keyring) = (project.read(&config), "cli_auth_credentials_store = 'keyring'\n");

    project.write(&config, format!("{keyring}openai_base_url = '{}'", server.base_url()));
    solve(&project, "codex")
        .fails(2, "in the keyring")
        .says("codex login -c cli_auth_credentials_store=file");

    project.write(&config, [keyring, &usual].concat());
    solve(&project, "codex").accepted();
}
