//! Keys from tokens and commands, and further headers.

use super::{KEY, run, with_keys};
use crate::harness::Project;
use crate::harness::model::{Reply, bash, done, serve};

#[test]
fn anthropic_takes_a_token_and_headers_from_the_variables_of_its_own_tools() {
    let (mut project, server) = (Project::folder(), serve([bash("env"), done()]));
    project.set_env("ANTHROPIC_AUTH_TOKEN", KEY);
    project.set_env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\nX-Floor: 2");
    project.set_env("ANTHROPIC_BASE_URL", server.base_url());

    project.proofmark(&["run", "Go"]).exits(0);

    let head = &server.heads()[0];
    for line in [&format!("authorization: bearer {KEY}"), "x-team: shop", "x-floor: 2"] {
        assert!(head.contains(line) && !head.contains("x-api-key"), "{head}");
    }
    assert!(!server.requests()[1].to_string().contains(KEY));
}

#[test]
fn any_provider_takes_headers() {
    let (mut project, server) = (with_keys(), serve([done(), done()]));
    let headers = "headers = { anthropic-workspace-id = 'wrkspc_${SPACE}' }";
    project.configure(&format!(
        "[providers.anthropic]\n{headers}\n[providers.own]\nbase_url = '{}'\n{headers}",
        server.base_url()
    ));
    run(&project, &server, "anthropic/m", &[]).fails(2, "SPACE is not set");
    project.set_env("SPACE", "01");

    for model in ["anthropic/m", "own/m"] {
        run(&project, &server, model, &[]).exits(0);
    }

    assert!(server.heads().iter().all(|it| it.contains("anthropic-workspace-id: wrkspc_01")));
}

#[test]
fn a_table_with_an_address_replaces_the_preset_and_gets_none_of_its_keys() {
    let (project, server) = (with_keys(), serve([done()]));
    project.configure(&format!("[providers.groq]\nbase_url = '{}'", server.base_url()));

    project.proofmark(&["run", "Go", "--model=groq/m"]).exits(0);

    assert!(!server.heads()[0].contains(KEY));
    project.configure(&format!("[providers.anthropic]\nbase_url = '{}'", server.base_url()));
    project.proofmark(&["run", "Go", "--model=anthropic/m"]).fails(2, "can add only `headers`");
}

#[test]
fn a_commands_key_is_used_kept_secret_and_renewed_when_it_expires() {
    let project = Project::folder();
    project.write("found", "token-5f3a9c01-1");
    project.configure(
        "[providers.openai]\nkey_command = 'echo >>~/runs; echo token-5f3a9c01-$(wc -l <~/runs)'",
    );
    let server = serve([bash("cat found"), Reply::error(401, "expired"), done()]);

    run(&project, &server, "openai/m", &[]).exits(0);

    let keys: Vec<_> =
        server.heads().iter().map(|it| it.contains("bearer token-5f3a9c01-2")).collect();
    assert_eq!(keys, [false, false, true]);
    assert!(!server.requests()[2].to_string().contains("token-5f3a9c01"));
}

#[test]
fn a_command_that_gives_no_key_is_named_and_nothing_is_sent() {
    let (project, server) = (Project::folder(), serve([]));
    for (command, words) in [
        ("echo Vault is locked >&2; exit 1", "Vault is locked"),
        ("echo two words", "the key alone"),
        ("true", "the key alone"),
    ] {
        project.configure(&format!("[providers.local]\nkey_command = '{command}'"));

        run(&project, &server, "local/m", &[]).fails(1, words).says("`key_command`");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_project_cannot_run_a_key_command_even_if_it_is_trusted() {
    let project =
        Project::new(&[("proofmark.toml", "[providers.local]\nkey_command = 'touch ~/ran'")]);
    project.proofmark(&["trust"]).exits(0);

    run(&project, &serve([done()]), "local/m", &[])
        .exits(0)
        .says("`key_command` in proofmark.toml is ignored");

    assert!(!project.has(project.home.join("ran")));
}

#[test]
fn a_secret_in_a_header_reaches_neither_a_check_nor_an_error() {
    let mut project = Project::new(&[("a", "")]);
    project.configure(
        "[providers.local]\nheaders = { x-team = 'Bearer ${TEAM}', x-site = 'north-campus' }",
    );
    ["TEAM", "ANTHROPIC_CUSTOM_HEADERS"]
        .iter()
        .for_each(|name| project.set_env(name, "x-a: 5f3a9c01"));
    project.write("a", "changed");

    project.gate(&["--must-pass", "test -z \"$TEAM$ANTHROPIC_CUSTOM_HEADERS\""]).accepted();
    let echo = serve([Reply::error(400, "got x-a: 5f3a9c01 from north-campus")]);
    run(&project, &echo, "local/m", &[]).fails(1, "got [header] from [header]");
}
