//! Tests how the interactive agent handles Ctrl-C, Esc, signals and the loss of its terminal.

use serde_json::json;

use super::{AUTO, WAIT};
use crate::harness::model::{Reply, assert_prefix_holds, bash, done, fix, serve, told};
use crate::harness::team::wait_until;
use crate::harness::{Project, cart};

#[test]
fn ctrl_c_and_esc_stop_each_stage_and_the_conversation_goes_on() {
    let question = json!({"question": "Which?", "choices": ["This"]});
    for key in ["C-c", "Escape"] {
        for (reply, stage) in [
            (Reply::text("Thinking").then_silence(), "Thinking"),
            (Reply::error(503, "overloaded"), "retry"),
            (bash("sleep 600; touch late"), "· bash sleep"),
            (bash("git push"), "Allow this command?"),
            (Reply::call("ask_user", question.clone()), "2. Something else"),
        ] {
            let project = Project::folder();
            let server = crate::harness::model::Server::respond(move |request| {
                if request.to_string().contains("Again") { done() } else { reply.clone() }
            })
            .unwrap();
            let pane = project.chat(&server, 80, AUTO);

            pane.enter("Go").shows(stage).press(key).ends_with("Interrupted.");
            pane.enter("Again").ends_with("Done.");

            assert!(told(&server, "user")[1].contains("interrupted"), "{stage}");
            assert_prefix_holds(&server);
        }
    }
}

#[test]
fn ctrl_c_stops_the_gate_with_no_verdict() {
    let (project, server) = (cart::project(), serve([fix(), done()]));
    let pane = project.chat(&server, 80, AUTO);
    pane.enter("Go").ends_with("Done.");
    let before = project.fingerprint();

    pane.enter("/gate --must-pass 'sleep 600'").shows("trial: sleep 600").press("C-c");

    assert!(!pane.ends_with("Interrupted.").text().contains("Rejected"));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn at_the_prompt_ctrl_c_clears_then_warns_then_quits_and_leaves_no_log() {
    let (project, server) = (Project::folder(), serve([]));
    let pane = project.chat(&server, 80, &[]);

    pane.types("draft").shows("draft").press("C-c").until("no draft", |it| !it.contains("draft"));
    pane.press("C-c").shows("Press Ctrl-C again to quit").press("C-c").exits(130);

    assert_eq!(pane.variable("cursor_flag"), "1");
    project.proofmark(&["run", "--continue", "--model", "local/x"]).fails(2, "no conversation");
}

#[test]
fn what_was_typed_for_an_interrupted_turn_is_handed_back() {
    let (project, server) = (Project::folder(), serve([bash(WAIT), done()]));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("Go")
        .shows("touch waiting")
        .enter("Not that")
        .shows("next: Not that")
        .press("Escape");

    pane.ends_with("Interrupted. > Not that auto ·");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn it_ends_with_its_terminal() {
    for stage in ["· context", "touch waiting", "Allow this command?"] {
        let reply = bash(if stage.starts_with("Allow") { "git push" } else { WAIT });
        let (project, server) = (Project::folder(), serve([reply]));
        let pane = project.chat(&server, 80, AUTO);
        let status = format!("/proc/{}/stat", pane.process());
        if stage != "· context" {
            pane.enter("Go").shows(stage);
        }

        drop(pane);

        let is_alive = || std::fs::read_to_string(&status).is_ok_and(|it| !it.contains(") Z "));
        wait_until(stage, || !is_alive());
    }
}

#[test]
fn a_signal_ends_the_command_and_gives_the_terminal_back() {
    let (project, server) = (Project::folder(), serve([bash(WAIT)]));
    let pane = project.chat(&server, 80, AUTO);
    pane.enter("Go");
    wait_until("the command", || project.has("waiting"));

    project.sh(&format!("kill -TERM {}", pane.process()));

    pane.shows("proofmark chat --resume").exits(143);
}
