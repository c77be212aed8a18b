//! Tests `proofmark run`, which runs one agent without the gate, and the sandbox around that
//! agent's commands.

use std::process::Stdio;

use serde_json::json;

use crate::harness::model::{Reply, bash, done, serve, told, write};
use crate::harness::{Project, Ran, cart};

/// Has the agent run the shell `commands`, and returns the tool result that the model got for each.
fn outputs(project: &Project, commands: &[&str]) -> Vec<String> {
    let server = serve(commands.iter().map(|command| bash(command)).chain([done()]));
    Ran::of(&mut project.with_model(&server, &["run", "Go"])).exits(0);
    told(&server, "tool")
}

#[test]
fn it_works_in_any_folder_and_prints_the_answer_alone() {
    for command in ["run", "-p"] {
        let (project, server) = (Project::folder(), serve([write(&[("a.txt", "one")]), done()]));

        let ran = Ran::of(&mut project.with_model(&server, &[command, "Write a.txt"]));

        assert_eq!(ran.exits(0).stdout, "Done. All tests pass.\n");
        assert_eq!(project.read("a.txt"), "one");
    }
}

#[test]
fn json_has_the_events_and_then_the_result() {
    let (project, server) = (cart::project(), serve([bash("true"), Reply::text("Yes")]));

    let ran = Ran::of(&mut project.with_model(&server, &["run", "Go", "--json"]));

    let types: Vec<_> = ran.exits(0).lines().iter().map(|line| line["type"].clone()).collect();
    let turn = [
        "request",
        "usage",
        "tool_call",
        "tool_result",
        "request",
        "text_delta",
        "message",
        "usage",
        "finished",
    ];
    assert_eq!(types, turn);
    assert_eq!((&ran.result()["answer"], &ran.result()["steps"]), (&json!("Yes"), &json!(2)));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (project, server) = (cart::project(), serve([done()]));
    let mut running = project.with_model(&server, &["run", "Go", "--json"]);
    let mut child = running.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    drop(child.stdout.take());

    Ran::from(child.wait_with_output().unwrap()).exits(0);
}

#[test]
fn every_tool_can_use_the_scratch_folder() {
    let project = cart::project();
    let server = serve([
        write(&[("$PROOFMARK_SCRATCH/probe.py", "print(6 * 7)")]),
        bash("python3 \"$PROOFMARK_SCRATCH/probe.py\""),
        Reply::call("glob", json!({"pattern": "$PROOFMARK_SCRATCH/*.py"})),
        done(),
    ]);

    Ran::of(&mut project.with_model(&server, &["run", "Go"])).exits(0);

    let results = told(&server, "tool");
    assert!(results[1].contains("42") && results[2].contains("/probe.py"), "{results:?}");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn commands_reach_no_key_credential_or_state() {
    let mut project = cart::project();
    project.set_env("DEEPSEEK_API_KEY", "dummy-secret");
    project.write("../home/.ssh/id", "dummy-secret");
    project.write("../home/.local/state/proofmark/note", "dummy-secret");

    let seen = outputs(
        &project,
        &["env; cat /proc/*/environ ~/.ssh/id ~/.local/state/proofmark/note; touch ~/escaped"],
    );

    assert!(
        seen[0].contains("PROOFMARK_SCRATCH=") && !seen[0].contains("dummy-secret"),
        "{seen:?}"
    );
    assert!(!project.home.join("escaped").exists());
}

#[test]
fn with_the_network_off_there_is_no_route() {
    let project = cart::project();
    project.configure("[sandbox]\nnetwork = false");

    let seen = outputs(&project, &["echo routes: $(tail -n +2 /proc/net/route | wc -l)"]);

    assert!(seen[0].contains("routes: 0"), "{seen:?}");
}

#[test]
fn nothing_outlives_the_agent_with_the_sandbox_on_or_off() {
    for mode in ["auto", "off"] {
        let project = cart::project();
        project.configure(&format!("[sandbox]\nmode = '{mode}'"));

        let seen = outputs(
            &project,
            &[
                "setsid flock held sleep 999 & until ! flock -n held true; do :; done; cat; echo returned",
            ],
        );

        assert!(seen[0].contains("returned"), "{seen:?}");
        project.sh("flock -w 10 held true");
    }
}

/// Puts a `bwrap` that always fails first on PATH.
fn break_bubblewrap(project: &mut Project) {
    project.sh("mkdir ../bin; printf '#!/bin/sh\\nfalse' > ../bin/bwrap; chmod +x ../bin/bwrap");
    project.set_env("PATH", format!("{}:/usr/bin:/bin", project.beside("bin")));
}

#[test]
fn the_home_folder_as_workspace_has_scratch_and_still_hides_credentials() {
    let mut project = Project::folder();
    project.write("../home/.ssh/id", "dummy-secret");
    let command = "cat .ssh/id 2>&-; cd $PROOFMARK_SCRATCH && echo kept > note && cat note";
    let run = |project: &Project| {
        let server = serve([bash(command), done()]);
        (Ran::of(project.with_model(&server, &["run", "Go"]).current_dir(&project.home)), server)
    };

    assert!(told(&run(&project).1, "tool")[0].starts_with("kept\n[exit 0]"));

    break_bubblewrap(&mut project);
    let (ran, server) = run(&project);
    ran.fails(1, "Landlock");
    assert!(server.requests().is_empty());
}

#[test]
fn work_in_a_folder_that_is_otherwise_hidden_is_kept() {
    let (project, server) = (Project::folder(), serve([bash("touch made"), done()]));
    let folder = project.home.join(".claude");
    project.write(folder.join("CLAUDE.md"), "");

    Ran::of(project.with_model(&server, &["run", "Go"]).current_dir(&folder)).exits(0);

    assert!(project.has(folder.join("made")));
}

#[test]
fn without_bubblewrap_commands_are_confined_by_landlock_or_refused() {
    let mut project = cart::project();
    break_bubblewrap(&mut project);
    let server = serve([bash("touch inside ~/escaped"), done()]);

    let ran = Ran::of(&mut project.with_model(&server, &["run", "Go"]));

    // The run succeeds if the kernel supports Landlock, and is refused otherwise.
    match ran.code {
        Some(0) => assert!(project.has("inside")),
        _ => drop(ran.fails(1, "no sandbox works").says("mode = \"off\"")),
    }
    assert!(!project.home.join("escaped").exists());
}

#[test]
fn a_command_that_reads_stdin_or_wants_a_terminal_returns_at_once() {
    let seen = outputs(&cart::project(), &["read line", "read line < /dev/tty"]);

    assert_eq!(seen[0], "[exit 1]");
    assert!(seen[1].contains("/dev/tty") && seen[1].ends_with("[exit 1]"), "{seen:?}");
}

#[test]
fn a_tools_path_may_lead_from_home_and_rules_still_bind_it() {
    let project = Project::folder();
    project.write("../home/notes", "open");
    project.write("../home/diary", "shut");
    let read = |path| Reply::call("read_file", json!({"path": path}));
    let server = serve([read("~/notes"), read("$HOME/diary"), write(&[("~/new", "")]), done()]);

    Ran::of(&mut project.with_model(&server, &["run", "Go", "--deny", "Read(~/diary)"])).exits(0);

    let results = told(&server, "tool");
    assert_eq!(results[0], "1\topen\n");
    assert!(results[1].starts_with("Refused"), "{results:?}");
    assert!(!project.has("~") && !project.home.join("new").exists());
}

#[test]
fn a_dash_stands_for_the_prompt_on_stdin() {
    let (project, server) = (Project::folder(), serve([done()]));
    let run = |bytes: &[u8]| {
        project.write("../prompt", bytes);
        let stdin = std::fs::File::open(project.beside("prompt")).unwrap();
        Ran::of(project.with_model(&server, &["run", "-"]).stdin(stdin))
    };

    run(b"\xff").fails(2, "stdin is not UTF-8");
    run(b"Go\r\n").exits(0);

    assert_eq!(told(&server, "user"), ["Go"]);
}
