//! Tests the first-run setup, in which the user picks a provider and a model, and pastes an API
//! key.

use crate::harness::Project;
use crate::harness::model::{bash, done, serve, told};

const CONFIG: &str = "../home/.config/proofmark/config.toml";

#[test]
fn a_local_model_is_chosen_saved_and_used_by_every_command() {
    let (project, server) = (Project::folder(), serve([done(), done()]));
    project.configure("\u{feff}[limits]\r\nmax_steps = 9 # mine\r\n");
    let pane = project.pane(80, &[]);

    pane.shows("Which provider?")
        .shows("7. local")
        .press("7")
        .shows("address")
        .press("C-u")
        .enter("no url");
    pane.shows("model's name").enter("mine").shows("Error:").shows("Which provider?").press("7");
    pane.shows("server's address")
        .press("C-u")
        .enter(&server.base_url())
        .shows("model's name")
        .enter("mine");
    pane.shows("· local/mine").enter("Go").ends_with("Done.");

    assert!(project.read(CONFIG).ends_with("[limits]\r\nmax_steps = 9 # mine\r\n"));
    project.proofmark(&["run", "Go"]).exits(0);
    assert_eq!(server.requests()[1]["model"], "mine");
}

#[test]
fn a_key_is_never_shown_and_no_command_can_read_it() {
    let (mut project, server) =
        (Project::folder(), serve([bash("cat ~/.local/state/proofmark/keys/*; env"), done()]));
    project.set_env("DEEPSEEK_BASE_URL", server.base_url());
    let pane = project.pane(80, &[]);

    pane.shows("1. deepseek needs a key").press("Enter").shows("> deepseek-flash").press("Enter");
    pane.shows("Paste a key").paste("dummy-key\n").shows("*********").press("Enter");

    assert!(!pane.shows("· deepseek/deepseek-flash").output("context").contains("dummy-key"));
    project.proofmark(&["run", "Go"]).exits(0);
    assert!(!told(&server, "tool")[0].contains("dummy-key"));
    assert_eq!(
        project.sh("cd ~/.local/state/proofmark/keys; stat -c %a *; cat *"),
        "600\ndummy-key"
    );
}

#[test]
fn ctrl_c_leaves_at_each_step_and_saves_nothing() {
    let steps = ["Which provider?", "The model's name", "Paste a key"];
    for last in 0..steps.len() {
        let project = Project::folder();
        let pane = project.pane(80, &[]);

        steps[..last].iter().for_each(|step| _ = pane.shows(step).press("Enter"));
        pane.shows(steps[last]).press("C-c").exits(130);

        assert!(!project.has(CONFIG));
    }
}
