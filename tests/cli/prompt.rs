//! Tests how flags, config, instruction files and installed programs affect the system prompt.

use crate::harness::model::{done, serve, told};
use crate::harness::{Project, Ran};

/// Runs the agent in `folder` of the project, and returns the system prompt that the model
/// received.
fn prompt_in(project: &Project, folder: &str, flags: &[&str]) -> String {
    let server = serve([done()]);
    let mut command = project.with_model(&server, &["run", "Go"]);
    Ran::of(command.args(flags).current_dir(project.root.join(folder))).exits(0);
    told(&server, "system").remove(0)
}

fn prompt(project: &Project) -> String {
    prompt_in(project, ".", &[])
}

/// Puts a fake `node`, which runs the shell `script`, first on PATH.
fn install_node(project: &mut Project, script: &str) {
    project.write("bin/node", format!("#!/bin/sh\n{script}\n"));
    project.sh("chmod +x bin/node");
    project.set_env("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", project.root.display()));
}

#[test]
fn a_persona_comes_from_the_flag_or_the_users_config_but_not_a_projects() {
    let project = Project::folder();
    project.write("poet.md", "You are a poet.\n");
    project.write("proofmark.toml", "persona = 'poet.md'");
    assert!(prompt(&project).starts_with("You are Proofmark"));

    project.configure("persona = 'pilot.md'");
    project.write("../home/.config/proofmark/pilot.md", "You are a pilot.");
    assert!(prompt(&project).starts_with("You are a pilot.\n\n# User decisions"));
    let flagged = prompt_in(&project, ".", &["--persona", "poet.md"]);
    assert!(flagged.starts_with("You are a poet.\n\n# User decisions"));

    let missing = ["run", "Go", "--persona", "gone.md"];
    Ran::of(&mut project.with_model(&serve([]), &missing)).fails(2, "gone.md cannot be read");
}

#[test]
fn instructions_come_from_the_root_down_to_the_starting_folder() {
    let project = Project::new(&[
        ("../AGENTS.md", "Rule: outside"),
        ("AGENTS.md", "Rule: root"),
        ("a/CLAUDE.md", "Rule: middle"),
        ("a/b/AGENTS.md", "Rule: here"),
        ("a/b/c/AGENTS.md", "Rule: below"),
    ]);

    let prompt = prompt_in(&project, "a/b", &[]);

    let rules: Vec<_> = prompt.lines().filter_map(|line| line.strip_prefix("Rule: ")).collect();
    assert_eq!(rules, ["root", "middle", "here"]);
}

#[test]
fn a_failed_probe_never_changes_the_prompt_but_an_upgrade_does() {
    let mut project = Project::folder();
    install_node(&mut project, "echo v1.2.3");
    let first = prompt(&project);
    assert!(first.contains("node 1.2.3"), "{first}");

    install_node(&mut project, "echo error 404; exit 1");
    assert_eq!(prompt(&project), first);

    install_node(&mut project, "echo v10.0.0");
    assert_eq!(prompt(&project), first.replace("node 1.2.3", "node 10.0.0"));
}

#[test]
fn a_program_is_probed_once_and_not_at_all_when_that_is_turned_off() {
    let mut project = Project::folder();
    let script = format!("echo probed >> {}/probes; echo v1.2.3", project.root.display());
    install_node(&mut project, &script);
    project.configure("[environment]\nenabled = false");
    let without = prompt(&project);
    assert!(without.contains("# Environment") && !without.contains("node"), "{without}");
    assert!(!project.has("probes"));

    project.configure("");
    assert_eq!(prompt(&project), prompt(&project));
    assert_eq!(project.read("probes"), "probed\n");
}

#[test]
fn the_offline_note_is_there_only_when_declared_and_survives_enabled_false() {
    let project = Project::folder();
    for (config, is_there) in
        [("", false), ("offline = true", true), ("offline = true\nenabled = false", true)]
    {
        project.configure(&format!("[environment]\n{config}"));
        assert_eq!(prompt(&project).contains("# Offline"), is_there, "{config}");
    }
}
