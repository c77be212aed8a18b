//! Tests `proofmark trust`, without which a project's `proofmark.toml` cannot choose the model or
//! loosen a setting.

use crate::harness::model::{Server, bash, done, serve, told};
use crate::harness::{Project, Ran, cart};

/// The cart project, with a `proofmark.toml` that names `server` as its model.
fn naming(server: &Server) -> Project {
    let project = cart::project();
    let config = format!("model = 'local/theirs'\nbase_url = '{}'\n", server.base_url());
    project.write("proofmark.toml", config);
    project
}

#[test]
fn a_project_chooses_the_model_only_while_it_is_trusted() {
    let project = naming(&serve([]));
    project.proofmark(&["run", "Hi"]).fails(2, "no model").says("`proofmark trust`");

    let server = serve([done()]);
    let project = naming(&server);
    project.proofmark(&["trust"]).exits(0).says(&server.base_url());
    project.proofmark(&["run", "Hi"]).exits(0);
    assert_eq!(server.requests()[0]["model"], "theirs");

    assert_eq!(project.proofmark(&["trust", "--revoke", "--json"]).result()["trusted"], false);
    project.proofmark(&["run", "Hi"]).fails(2, "no model");
}

#[test]
fn trust_ends_with_a_changed_setting_and_outlasts_other_edits() {
    let server = serve([done()]);
    let project = naming(&server);
    project.proofmark(&["trust"]).exits(0);

    let reworded =
        format!("\u{feff}# Ours\n{}[gate]\nchecks = 'true'\n", project.read("proofmark.toml"));
    project.write("proofmark.toml", reworded.replace('\n', "\r\n"));
    project.proofmark(&["run", "Hi"]).exits(0);

    project.append("proofmark.toml", "[sandbox]\nmode = 'off'\n");
    project.proofmark(&["run", "Hi"]).fails(2, "no model");
}

#[test]
fn trust_does_not_follow_a_copy() {
    let project = naming(&serve([]));
    project.proofmark(&["trust"]).exits(0);
    project.sh("cp -r . ../copy");

    Ran::of(project.command(&["run", "Hi"]).current_dir(project.beside("copy")))
        .fails(2, "no model");
}

#[test]
fn an_agent_cannot_grant_it() {
    let server = serve([bash(&format!("{} trust", crate::harness::PROOFMARK)), done()]);
    let project = naming(&server);

    let ran = Ran::of(&mut project.with_model(&server, &["run", "Hi", "--json"]));

    assert_eq!(ran.exits(0).events("tool_result").len(), 1);
    project.proofmark(&["run", "Hi"]).fails(2, "no model");
}

#[test]
fn the_users_address_is_not_used_for_the_projects_model() {
    let (mine, theirs) = (serve([]), serve([done()]));
    let mut project = cart::project();
    project.configure(&format!("model = 'local/mine'\nbase_url = '{}'", mine.base_url()));
    project.write("proofmark.toml", "model = 'deepseek/theirs'");
    project.set_env("DEEPSEEK_API_KEY", "dummy");
    project.set_env("DEEPSEEK_BASE_URL", theirs.base_url());
    project.proofmark(&["trust"]).exits(0);

    project.proofmark(&["run", "Hi"]).exits(0);

    assert_eq!((mine.requests().len(), theirs.requests().len()), (0, 1));
}

#[test]
fn a_file_that_is_absent_or_broken_cannot_be_trusted() {
    let project = cart::project();
    project.proofmark(&["trust"]).fails(2, "sets nothing that needs trust");

    project.write("proofmark.toml", "modle = 'a'");
    project.proofmark(&["trust"]).fails(2, "unknown key");
    project.proofmark(&["trust", "--revoke"]).exits(0);
}

/// A `[providers.NAME]` config table that points at `server`.
fn provider(name: &str, server: &Server, key_variable: &str) -> String {
    let address = server.base_url();
    format!("[providers.{name}]\nbase_url = '{address}'\nkey_variable = '{key_variable}'\n")
}

#[test]
fn a_projects_providers_count_only_once_it_is_trusted_and_no_command_sees_a_key() {
    let [mine, theirs] = [(); 2].map(|()| serve([bash("env"), done()]));
    let mut project = cart::project();
    project.configure(&format!("model = 'acme/m'\n{}", provider("acme", &mine, "MINE")));
    let providers = provider("acme", &theirs, "THEIRS") + &provider("added", &theirs, "THEIRS");
    project.write("proofmark.toml", providers);
    project.set_env("MINE", "dummy-secret");
    let sees_no_key = |server| {
        let seen = told(server, "tool").remove(0);
        assert!(seen.contains("PROOFMARK_SCRATCH=") && !seen.contains("dummy-secret"), "{seen}");
    };

    project.proofmark(&["run", "Hi"]).exits(0).says("`providers` in proofmark.toml is ignored");
    project.proofmark(&["run", "Hi", "--model", "added/m"]).fails(2, "no provider named");
    assert!(theirs.requests().is_empty());
    sees_no_key(&mine);

    project.proofmark(&["trust"]).exits(0);
    project.proofmark(&["run", "Hi"]).fails(2, "THEIRS is not set").says("[providers.acme]");
    project.set_env("THEIRS", "dummy-secret");
    project.proofmark(&["run", "Hi"]).exits(0);
    sees_no_key(&theirs);
}

#[test]
fn a_persona_leads_from_the_folder_of_the_file_that_names_it() {
    let project = cart::project();
    project.configure("persona = 'persona.md'");
    project.write("../home/.config/proofmark/persona.md", "Mine.");
    project.write("persona.md", "Theirs.");
    project.write("sub/persona.md", "Neither.");

    for (settings, persona) in [("effort = 'low'", "Mine."), ("persona = 'persona.md'", "Theirs.")]
    {
        project.write("proofmark.toml", settings);
        project.proofmark(&["trust"]).exits(0);
        let server = serve([done()]);
        let mut command = project.with_model(&server, &["run", "Hi"]);
        Ran::of(command.current_dir(project.root.join("sub"))).exits(0);
        assert!(told(&server, "system")[0].starts_with(persona), "{settings}");
    }
}

#[test]
fn an_untrusted_project_can_lower_a_default_limit_but_not_raise_it() {
    let project = cart::project();
    project.write("proofmark.toml", "[limits]\nmax_steps = 501\nmax_rounds = 6");
    project.proofmark(&["permit", "ls"]).says("`limits.max_steps`").says("`limits.max_rounds`");

    project.write("proofmark.toml", "[limits]\nmax_steps = 1\nmax_rounds = 5\ntimeout = '9h'");
    let ran = Ran::of(&mut project.with_model(&serve([bash("true"), done()]), &["run", "Hi"]));
    assert!(!ran.exits(4).stderr.contains("ignored"), "{ran}");
}
