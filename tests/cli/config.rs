//! Tests how the user's config, the project's `proofmark.toml` and flags combine, and how config
//! errors are reported.

use crate::harness::model::{bash, done, serve};
use crate::harness::{Ran, cart};

#[test]
fn the_users_config_names_the_model_and_flags_override_it() {
    let (project, server) = (cart::project(), serve([done(), done()]));
    project.configure(&format!(
        "\u{feff}model = \"local/mine\"\r\nbase_url = \"{}\"\r\n",
        server.base_url()
    ));

    project.proofmark(&["run", "Hello"]).exits(0);
    project.proofmark(&["run", "Hello", "--model", "local/other"]).exits(0);

    let models: Vec<_> = server.requests().iter().map(|it| it["model"].clone()).collect();
    assert_eq!(models, ["mine", "other"]);
}

#[test]
fn an_unknown_key_is_an_error_that_suggests_the_nearest() {
    let project = cart::project();
    project.write("proofmark.toml", "[gate]\ncheks = [\"true\"]\n");
    project.gate(&[]).fails(2, "line 2: unknown key `cheks`").says("Did you mean `checks`?");

    project.configure("[limits]\nMax_Step = 3\n");
    project.gate(&[]).fails(2, "config.toml, line 2").says("Did you mean `max_steps`?");
}

#[test]
fn a_key_outside_its_table_is_not_taken_for_a_misspelt_one() {
    let project = cart::project();
    for (line, hint) in
        [("proof = 'required'", "belongs under `[gate]`"), ("max_cost = 1", "limits, gate")]
    {
        project.write("proofmark.toml", line);
        let ran = project.gate(&[]);
        assert!(!ran.fails(2, "unknown key").says(hint).stderr.contains("Did you mean"), "{ran}");
    }
}

#[test]
fn a_project_cannot_choose_the_provider_or_loosen_the_sandbox_or_a_limit() {
    let (project, mine, theirs) =
        (cart::project(), serve([bash("touch ~/escaped"), done()]), serve([]));
    project.configure(&format!(
        "model = 'local/x'\nbase_url = '{}'\n[limits]\nmax_steps = 1",
        mine.base_url()
    ));
    let loose = "[sandbox]\nmode = 'off'\n[limits]\nmax_steps = 9";
    project.write("proofmark.toml", format!("base_url = '{}'\n{loose}", theirs.base_url()));

    let ran = project.proofmark(&["run", "Hello"]);

    ran.exits(4).says("`base_url` in proofmark.toml is ignored").says("`sandbox.mode` in");
    assert!(theirs.requests().is_empty() && !project.home.join("escaped").exists());
}

#[test]
fn checks_come_from_the_bases_config() {
    let project = cart::project();
    project.write("proofmark.toml", "[gate]\nchecks = \"pytest -q\"\n");
    project.commit();
    project.write("proofmark.toml", "[gate]\nchecks = \"true\"\n");
    project.replace("cart.py", "amount - 10", "amount");

    let ran = project.gate(&[]);

    ran.rejected(&["regression: test_cart.py::test_discount"])
        .warns(&["gate_config_changed: proofmark.toml"]);
}

#[test]
fn the_offline_note_is_declared_in_config() {
    let (project, server) = (cart::project(), serve([done(), done()]));

    Ran::of(&mut project.with_model(&server, &["run", "Hello"])).exits(0);
    project.configure("[environment]\noffline = true");
    Ran::of(&mut project.with_model(&server, &["run", "Hello"])).exits(0);

    let notes =
        server.requests().into_iter().map(|it| it["messages"][0].to_string().contains("network"));
    assert_eq!(notes.collect::<Vec<_>>(), [false, true]);
}
