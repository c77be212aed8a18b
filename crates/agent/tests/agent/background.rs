//! Tests of commands that run in the background while the agent goes on.

use proofmark_model::scripted::Reply;
use serde_json::{Value, json};

use crate::project::{Project, bash};

fn start(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "background": true}))
}

fn results(project: &Project, mut script: Vec<Reply>) -> Vec<String> {
    script.push(Reply::text("Done."));
    project.run(script).results().into_iter().map(|(Ok(output) | Err(output))| output).collect()
}

fn look(arguments: Value) -> Reply {
    Reply::call("background", arguments)
}

#[test]
fn each_piece_of_output_is_given_once_and_then_the_exit_status() {
    let script = vec![
        start("echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 3"),
        look(json!({"id": 1})),
        bash("touch go"),
        look(json!({"id": 1, "wait": 600})),
        look(json!({"id": 1})),
    ];
    let output = results(&Project::new(), script);

    assert_eq!(output[0], "[running in the background with id 1]");
    let so_far = output[1].strip_suffix("[still running]").unwrap();
    assert_eq!(format!("{so_far}{}", output[3]), "one\ntwo\n[exit 3]");
    assert!(output[4].starts_with("No background command has id 1"));
}

#[test]
fn a_command_ends_when_it_is_stopped_or_the_agent_is_gone() {
    let project = Project::new();
    let script = vec![
        start("flock first sleep 999"),
        start("flock second sleep 999"),
        bash("while flock -n first true || flock -n second true; do sleep 0.01; done"),
        look(json!({"id": 1, "stop": true})),
        bash("flock -w 60 first true && ! flock -n second true"),
    ];
    assert_eq!(results(&project, script)[3..], ["[stopped]", "[exit 0]"]);
    assert_eq!(results(&project, vec![bash("flock -w 60 second true")]), ["[exit 0]"]);
}

#[test]
fn output_that_nobody_reads_neither_piles_up_nor_holds_the_command_up() {
    let script = vec![
        start("seq 1000000; touch written"),
        bash("until [ -e written ]; do sleep 0.01; done"),
        look(json!({"id": 1, "wait": 600})),
    ];
    let output = results(&Project::new(), script).remove(2);
    assert!(output.len() < 33_000 && output.ends_with("\n1000000\n[exit 0]"));
}
