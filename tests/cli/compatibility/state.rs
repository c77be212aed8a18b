//! Tests that a state folder written by the first release still works. The fixtures were recorded
//! in a project at `/fixture/shop`.

use std::fs::File;

use serde_json::json;

use super::{FIXTURES, shop};
use crate::harness::model::{Server, bash, done, serve, told};
use crate::harness::{Project, Ran};

/// The shop repository, with the state folder and the uncommitted edits that `fixture` recorded.
/// Some state files are named by a hash of the project's path. This function computes those hashes
/// itself, so that the tests fail if the binary changes how it computes them.
fn left_as(fixture: &str) -> Project {
    let project = shop();
    project.sh(&format!(
        r#"git apply '{FIXTURES}/{fixture}/left.patch'
           project=$(printf %s "$PWD" | sha256sum | cut -c-64)
           repository=$(printf '%s\0%s\0sha1' "$PWD" "$PWD/.git" | sha256sum | cut -c-16)
           moved="s|/fixture/|$(dirname "$PWD")/|g; s|/shop\b|/project|g"
           mkdir -p ~/.local/state; cp -R '{FIXTURES}/{fixture}/state' ~/.local/state/proofmark
           cd ~/.local/state/proofmark
           grep -rl /fixture/ . | xargs sed -i "$moved"
           for file in $(find . -name 'PROJECT*'); do mv $file $(echo $file | sed s/PROJECT/$project/); done
           mkdir -p repositories/REPOSITORY/store/refs/heads
           mv repositories/REPOSITORY repositories/$repository"#
    ));
    project
}

/// The project of a user who chose DeepSeek and pasted an API key in the first release's setup.
/// Requests for DeepSeek go to `server`.
fn returning(server: &Server) -> Project {
    let mut project = left_as("state-v1");
    project.configure(&project.read(format!("{FIXTURES}/state-v1/config.toml")));
    project.set_env("DEEPSEEK_BASE_URL", server.base_url());
    project
}

#[test]
fn the_saved_model_key_trust_and_conversation_hold() {
    let server = serve([bash("true"), done()]);
    let project = returning(&server);

    project.proofmark(&["run", "--continue", "Go on"]).exits(0);

    assert_eq!(told(&server, "user")[0], "Make total multiply");
    assert!(project.has("hook.ran") && project.has("server.ran"));
    assert_eq!(project.proofmark(&["permit", "git push", "--json"]).result()["decision"], "allow");
}

#[test]
fn the_history_saved_rules_and_turns_hold() {
    let server = serve([bash("sed -i 's/+/*/' total.sh"), done()]);
    let project = returning(&server);
    let pane = project.pane(80, &["chat", "--continue"]);

    pane.shows("· context ").enter("/undo").shows("Undid");
    assert!(project.read("total.sh").contains('+'));

    // Resend the first message from the input history. A saved rule allows its command, so no
    // approval is asked for.
    pane.press("Up").press("Up").press("Enter").ends_with("Done.");
    assert_eq!(told(&server, "user").iter().filter(|it| *it == "Make total multiply").count(), 2);
    assert!(project.read("total.sh").contains('*'));
}

#[test]
fn a_stop_hook_keeps_its_base_its_verdict_and_its_count() {
    let stop = |project: &Project| {
        let call = project.beside("call.json");
        project.write(&call, json!({"session_id": "one", "cwd": project.root}).to_string());
        Ran::of(project.command(&["hook", "stop"]).stdin(File::open(call).unwrap()))
    };
    let (unchanged, edited) = (left_as("state-v1"), left_as("state-v1"));
    edited.write("notes.md", "Another try.\n");

    stop(&unchanged).exits(0).says("regression: sh test.sh").says("changed nothing");
    let ran = stop(&edited);

    assert!(!unchanged.home.join(".local/state/proofmark/runs").exists(), "it was judged again");
    assert_eq!(ran.exits(0).says("regression: sh test.sh").result()["decision"], "block");
    ran.says("Retry 2 of 3");
}

/// The fixture's run was killed during the `red` trial, which had temporarily removed the user's
/// fix and an untracked file from the working tree.
#[test]
fn the_uncommitted_work_of_a_killed_in_place_run_comes_back() {
    let project = left_as("in-place-v1");
    assert!(project.read("total.sh").contains('+') && !project.has("notes.txt"));

    let ran = project.gate(&[]);

    ran.says("Your tree is restored.").proved_by(&["sh test.sh"]);
    assert!(project.read("total.sh").contains('*'));
    assert_eq!(project.read("notes.txt"), "Never committed.\n");
}
