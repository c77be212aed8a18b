//! Tests `run --resume` and `run --continue`: a conversation can be continued after its process has
//! finished, been interrupted or been killed.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::model::{Reply, Server, bash, done, fix, serve, told};
use crate::harness::{Project, Ran, cart};

fn run(project: &Project, server: &Server, args: &[&str]) -> Ran {
    Ran::of(project.with_model(server, args).arg("--json"))
}

fn start(project: &Project, server: &Server, args: &[&str]) -> Child {
    let mut command = project.with_model(server, args);
    command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn conversation(ran: &Ran) -> String {
    ran.result()["conversation"].as_str().unwrap().into()
}

/// The paths of the stored conversation logs.
fn logs(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.home.join(".local/state/proofmark/conversations"));
    entries.unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

/// Asserts that each request only appends messages to the previous one, and has the same tools.
#[track_caller]
fn each_request_extends_the_last(server: &Server) {
    for pair in server.requests().windows(2) {
        assert!(messages(&pair[1]).starts_with(messages(&pair[0])), "{pair:#?}");
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
    }
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Whether any process started for this project is still alive. Such a process is recognised by the
/// project's unique `HOME` in its environment.
fn has_processes(project: &Project) -> bool {
    let home = format!("HOME={}\0", project.home.display());
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.flat_map(|it| fs::read(it.path().join("environ"))).any(|it| it.contains_str(&home))
}

#[test]
fn a_new_prompt_extends_the_last_request_though_the_instructions_changed() {
    let project = Project::folder();
    let server = serve([bash("echo Use tabs. > AGENTS.md"), done(), done(), done()]);
    let id = conversation(&run(&project, &server, &["run", "First"]));

    run(&project, &server, &["run", "--resume", &id, "Second"]).exits(0);
    let last = run(&project, &server, &["-p", "Third", "--continue"]);

    assert_eq!(conversation(last.exits(0)), id);
    each_request_extends_the_last(&server);
    let mut said = told(&server, "user");
    said.retain(|text| !text.contains("is now resumed"));
    assert_eq!(said, ["First", "Second", "Third"]);
}

#[test]
fn continue_takes_the_latest_in_this_folder_and_repeats_a_finished_answer() {
    let (project, server) = (Project::folder(), serve(["One", "Two", "Other"].map(Reply::text)));
    project.write("other/file", "");
    let elsewhere = |args: &[&str]| {
        Ran::of(project.with_model(&server, args).current_dir(project.root.join("other")))
    };
    run(&project, &server, &["run", "First"]).exits(0);
    let id = conversation(&run(&project, &server, &["run", "Second"]));
    elsewhere(&["run", "--continue"]).fails(2, "no conversation to continue");
    elsewhere(&["run", "Third"]).exits(0);

    assert_eq!(run(&project, &server, &["--continue"]).exits(0).result()["answer"], "Two");
    assert_eq!(server.requests().len(), 3);
    elsewhere(&["run", "--resume", &id]).fails(2, "another folder");
    elsewhere(&["run", "--resume", "abc"]).fails(2, "there is no conversation abc");
}

#[test]
fn a_limited_run_says_how_to_resume_and_a_half_written_record_is_dropped() {
    let (project, server) = (Project::folder(), serve([bash("echo ran >> log"), done()]));
    let limited = run(&project, &server, &["run", "Go", "--max-steps", "1"]);
    let id = conversation(&limited);
    limited.exits(4).says(&format!("proofmark run --resume {id}"));
    let log = logs(&project).remove(0);
    let whole = project.read(&log);
    project.write(&log, &whole[..whole.len() - 9]);

    run(&project, &server, &["run", "--resume", &id]).exits(0);

    assert_eq!(told(&server, "tool"), ["Cut short. The call may have taken effect."]);
    assert_eq!(project.read("log"), "ran\n");
    assert!(project.read(&log).lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn a_live_log_is_private_and_locked_and_an_interruption_says_how_to_resume() {
    let (project, server) = (Project::folder(), serve([bash("touch begun; sleep 999"), done()]));
    let first = start(&project, &server, &["run", "Go"]);
    eventually("the command starts", || project.has("begun"));

    run(&project, &server, &["run", "--continue"]).fails(2, "in use");
    let log = logs(&project).remove(0);
    let modes = [&log, log.parent().unwrap()].map(|it| it.metadata().unwrap().permissions().mode());
    assert_eq!(modes.map(|mode| mode & 0o777), [0o600, 0o700]);

    kill_process(Pid::from_child(&first), Signal::INT).unwrap();
    let hint = format!("proofmark run --resume {}", log.file_stem().unwrap().display());
    Ran::from(first.wait_with_output().unwrap()).fails(130, "interrupted").says(&hint);
    run(&project, &server, &["run", "--continue"]).exits(0);
}

#[test]
fn solve_and_its_subagents_keep_logs_that_continue_passes_over() {
    let project = cart::project();
    let server = serve([Reply::call("task", json!({"prompt": "Fix it."})), fix(), done(), done()]);

    let solved = project.solve(&server, &[]);

    solved.accepted().says("│ write");
    assert_eq!(project.sh("ls ~/.local/state/proofmark/journals/*/conversations | wc -l"), "2\n");
    run(&project, &server, &["run", "--continue"]).fails(2, "no conversation to continue");
}

/// A scripted model that keeps calling tools until the user says "Finish.". Each reply appends a
/// new number to the file `ran`, so a call that ran twice leaves a duplicate line.
fn endless_model() -> Server {
    let mut number = 0;
    let answer = move |request: &Value| {
        number += 1;
        let count = ("bash", json!({"command": format!("echo n{number}n >> ran")}));
        let other = match number % 3 {
            0 => ("bash", json!({"command": "sleep 999", "background": true})),
            1 => ("bash", json!({"command": "setsid sleep 999 & touch $PROOFMARK_SCRATCH/note"})),
            _ => ("glob", json!({"pattern": "*"})),
        };
        let must_finish = messages(request).last().unwrap()["content"] == "Finish.";
        if must_finish { done() } else { Reply::calls("", [count, other]) }
    };
    Server::respond(answer).unwrap()
}

#[test]
fn after_a_hundred_kills_every_conversation_resumes_whole_and_nothing_is_left() {
    let mut random = fastrand::Rng::with_seed(4);
    let project = Project::folder();
    for _conversation in 0..10 {
        let server = endless_model();
        project.write("ran", "");
        for kill in 0..10 {
            let mut child =
                start(&project, &server, &["run", if kill == 0 { "Go" } else { "--continue" }]);
            // Kill the process after a random number of events. With zero, it is killed during
            // start-up.
            let events = random.usize(usize::from(kill == 0)..14);
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            assert_eq!(lines.by_ref().take(events).count(), events, "it ended by itself");
            thread::sleep(Duration::from_micros(
                random.u64(..if events == 0 { 80_000 } else { 8_000 }),
            ));
            child.kill().unwrap();
            assert_eq!(child.wait().unwrap().code(), None, "it ended by itself");
            eventually("every process ends", || !has_processes(&project));
        }

        run(&project, &server, &["run", "--continue", "Finish."]).exits(0);

        each_request_extends_the_last(&server);
        let last = server.requests().pop().unwrap();
        let calls = messages(&last).iter().flat_map(|it| it["tool_calls"].as_array()).flatten();
        let results = messages(&last).iter().filter_map(|it| it.get("tool_call_id"));
        assert!(calls.map(|call| &call["id"]).eq(results), "{last:#}");
        let (ran, history) = (project.read("ran"), last.to_string());
        assert_eq!(ran.lines().collect::<HashSet<_>>().len(), ran.lines().count(), "{ran}");
        assert!(ran.lines().all(|mark| history.contains(mark)), "{ran}\n{last:#}");
    }
    assert_eq!(project.sh("find ~/.cache/proofmark -name scratch -o -name note"), "");
}
