//! Tests the diagnoses of `proofmark doctor`.

use crate::harness::model::serve;
use crate::harness::{Project, cart};

/// Runs `doctor`, and returns each diagnosis that is not ok as "subject health", such as "git
/// broken". Asserts the exit code, and that each of these diagnoses has a hint.
#[track_caller]
fn ailments(project: &Project, exit: i32) -> Vec<String> {
    let result = project.proofmark(&["doctor", "--json"]).exits(exit).result();
    let ailing = result["diagnoses"].as_array().unwrap().iter().filter(|it| it["health"] != "ok");
    let ailing = ailing.inspect(|it| assert!(it["hint"].is_string(), "{it}"));
    ailing.map(|it| format!("{} {}", it["subject"], it["health"]).replace('"', "")).collect()
}

#[test]
fn a_machine_on_which_all_works() {
    let (project, server) = (cart::project(), serve([]));
    project.configure(&format!("model = 'local/m'\nbase_url = '{}'", server.base_url()));

    assert_eq!(ailments(&project, 0), [""; 0]);

    project.proofmark(&["doctor"]).says("ok       sandbox   bubblewrap").says("-m pytest");
    assert!(server.requests().is_empty());
}

#[test]
fn what_is_only_missing_is_a_limit() {
    let project = Project::folder();
    project.configure("[sandbox]\nmode = 'off'");

    let limits = ["sandbox limited", "isolation limited", "model limited", "checks limited"];
    assert_eq!(ailments(&project, 0), limits);
}

#[test]
fn a_bad_config_and_an_old_git_are_broken() {
    let mut project = Project::folder();
    project.sh("mkdir ../bin; printf '#!/bin/sh\\necho git version 2.9.5' > ../bin/git; chmod +x ../bin/git");
    project.set_env("PATH", project.beside("bin"));
    project.configure("modle = 'a'");

    assert_eq!(ailments(&project, 1), ["git broken", "config broken"]);
}

#[test]
fn a_persona_that_no_agent_could_start_with_is_broken() {
    let project = cart::project();
    project.configure("model = 'local/m'\npersona = 'gone.md'");

    assert_eq!(ailments(&project, 1), ["config broken"]);
}
