//! Tests that a run's journal lets it resume after a kill, a half-written line or a format change,
//! and that concurrent runs do not interfere.

use std::thread;

use serde_json::{Value, json};

use crate::harness::model::Server;
use crate::harness::team::*;
use crate::harness::{PROOFMARK, Project, Ran};

/// The C source of `killer N COMMAND…`, which runs the command and kills it just after it has
/// written the Nth entry of its journal. It intercepts `fdatasync` with seccomp, because a
/// statically linked binary would ignore `LD_PRELOAD`.
const KILLER: &str = r#"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {4, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int calls = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (fork()) return execv(words[2], words + 2);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int left = atoi(words[1]);;) {
        struct seccomp_notif call = {0};
        char link[64], path[4096] = {0};
        if (ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
        sprintf(link, "/proc/%d/fd/%d", call.pid, (int)call.data.args[0]);
        if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal.jsonl") && --left == 0)
            return kill(getppid(), SIGKILL);
        struct seccomp_notif_resp done = {.id = call.id};
        ioctl(calls, SECCOMP_IOCTL_NOTIF_SEND, &done);
    }
}
"#;

const ALL_TESTS: &str = "sh -ec 'for test in tests/*; do sh -e $test; done'";
const LETTERS: &str = "Write one to a, and two to b.";

/// The project for the task [`LETTERS`]: two empty files, `a` and `b`, and one passing test.
fn letters() -> Project {
    Project::new(&[("a", ""), ("b", ""), ("tests/old", "test -e a\n")])
}

/// A scripted team for [`LETTERS`], in which one worker misspells "two" and repairs that after the
/// verifier objects. Each reply depends only on the request, so a resumed run may repeat a request.
fn team_with_a_repair() -> Server {
    let script = |request: &Value| {
        let text = request.to_string();
        let work = |step: u32, command: &str| match text.contains(&format!("step {step} is done")) {
            true => done(),
            false => run(&format!("{command}; echo step {step} is 'done'")),
        };
        let probe = "grep -x two b";
        let act = match text.as_str() {
            it if it.contains(CONTRACT) => say(json!({"changes_behaviour": true, "requirements": [
                {"id": "R1", "kind": "behaviour", "statement": "b is two.", "quote": "two to b"}]})),
            it if it.contains(SCOPE) => say(assignments(&[("a", &["a", "tests"]), ("b", &["b"])])),
            it if it.contains(&worker("a")) => work(1, "echo one >a; echo 'grep one a' >tests/a"),
            it if it.contains("Your changes were rejected") => work(2, "echo two >b"),
            it if it.contains(WORKER) => work(1, "echo too >b"),
            it if it.contains("+too") => say(json!({"coverage": [], "objections": [
                {"summary": "Misspelt.", "requirement": "R1", "paths": ["b"], "probe": probe}]})),
            _ => {
                say(json!({"coverage": [{"requirement": "R1", "probe": probe}], "objections": []}))
            }
        };
        act.reply_to(request)
    };
    Server::respond(script).unwrap()
}

#[test]
fn killed_after_any_journal_entry_a_run_resumes_to_the_same_verdict() {
    let workshop = Project::folder();
    workshop.write("killer.c", KILLER);
    workshop.sh("cc -o killer killer.c");
    let solve = ["solve", LETTERS, "--team", "--json", "--check", ALL_TESTS];
    let essence = |ran: &Ran| {
        let mut verdict = ran.accepted().result();
        verdict["run"].take();
        verdict
    };
    let (project, server) = (letters(), team_with_a_repair());
    let undisturbed = Ran::of(&mut project.with_model(&server, &solve));
    let (expected, requests) = (essence(&undisturbed), server.requests().len());
    assert_eq!(undisturbed.rounds(), json!([["review: Misspelt."], []]));

    let try_killing = |entries: usize| {
        let (project, server) = (letters(), team_with_a_repair());
        let mut doomed = project.program(workshop.root.join("killer"));
        doomed.args([&entries.to_string(), PROOFMARK]);
        doomed.args(project.with_model(&server, &solve).get_args());
        if Ran::of(&mut doomed).code.is_some() {
            return false;
        }
        let resumed = project.proofmark(&["resume", "--json"]);
        assert_eq!(essence(&resumed), expected, "after entry {entries}");
        assert_eq!([project.read("a"), project.read("b")], ["one\n", "two\n"]);
        project
            .proofmark(&[
                "verify",
                project.proofmark(&["show", "--json"]).result()["receipt"].as_str().unwrap(),
            ])
            .exits(0);
        // The kill can interrupt two roles at once, and each may then repeat one request.
        assert!(server.requests().len() <= requests + 2, "after entry {entries}");
        true
    };
    let kills: usize = thread::scope(|scope| {
        let halves = [1, 2].map(|first| {
            scope.spawn(move || (first..).step_by(2).take_while(|it| try_killing(*it)).count())
        });
        halves.into_iter().map(|half| half.join().unwrap()).sum()
    });
    assert!(kills > 40, "only {kills} entries");
}

#[test]
fn eight_runs_at_once_do_not_disturb_each_other() {
    let project = letters();
    project.write("mine", "Uncommitted.\n");
    let solve = |number: u32| {
        let work = format!(
            "echo {number} >part{number}; echo 'grep {number} part{number}' >tests/{number}"
        );
        let server = Script::default().on(WORKER, [run(&work), done()]).serve();
        Ran::of(
            &mut project
                .with_model(&server, &["solve", "Add a part.", "--json", "--check", ALL_TESTS]),
        )
    };

    let runs = thread::scope(|scope| {
        let started: Vec<_> = (1..=8).map(|number| scope.spawn(move || solve(number))).collect();
        started.into_iter().map(|it| it.join().unwrap()).collect::<Vec<_>>()
    });

    for (number, ran) in (1..).zip(&runs) {
        assert_eq!(ran.accepted().events("delivered")[0]["delivery"], "applied", "{ran}");
        assert_eq!(
            project.read(ran.receipt().join("change.patch")).matches("diff --git").count(),
            2
        );
        assert_eq!(project.read(format!("part{number}")), format!("{number}\n"));
    }
    assert_eq!(project.read("mine"), "Uncommitted.\n");
    assert_eq!(project.proofmark(&["runs"]).stdout.matches(" accepted ").count(), 8);
}

#[test]
fn a_torn_last_line_is_dropped_and_a_damaged_one_is_named() {
    let (project, server) = (letters(), team_with_a_repair());
    let solve = ["solve", LETTERS, "--team", "--json", "--check", ALL_TESTS, "--max-steps", "4"];
    let run = Ran::of(&mut project.with_model(&server, &solve)).exits(4).run();
    let journal =
        format!("{}/.local/state/proofmark/journals/{run}/journal.jsonl", project.home.display());
    project.append(&journal, r#"{"step":{"key":"wor"#);

    project.proofmark(&["resume", "--json", "--max-steps", "50"]).accepted();

    project.replace(&journal, "taken_up", "nonsense");
    project.proofmark(&["show", &run]).fails(1, "line 3 of");
    project.proofmark(&["runs"]).exits(0).says("A run is left out");
    project.proofmark(&["clean", &run]).exits(0);
    assert!(!project.has(&journal));
}

#[test]
fn a_journal_of_format_1_is_shown_and_resumed() {
    is_shown_and_resumed("journal-v1");
}

#[test]
fn a_journal_of_format_2_is_shown_and_resumed() {
    is_shown_and_resumed("journal-v2");
}

/// Asserts that `show` and `resume` work on a journal from an earlier release. Each fixture is a
/// run of [`team_with_a_repair`] that was stopped, was resumed, and then ran out of rounds. A
/// fixture must never be regenerated.
fn is_shown_and_resumed(fixture: &str) {
    let (project, server) = (letters(), team_with_a_repair());
    let fixture = format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"));
    project.sh(&format!(
        "mkdir -p ~/.local/state/proofmark; cp -r '{fixture}' ~/.local/state/proofmark/journals
         sed -i \"s|/fixture|$(dirname $PWD)|g\" ~/.local/state/proofmark/journals/*/journal.jsonl
         # The workers' trees, which a person's state folder would hold.
         echo too >b; git add b; git write-tree; git reset -q --hard
         echo one >a; echo 'grep one a' >tests/a; git add .; git write-tree; git reset -q --hard"
    ));

    let shown = project.proofmark(&["show"]);
    let resumed =
        Ran::of(&mut project.with_model(&server, &["resume", "--json", "--max-rounds", "2"]));

    shown
        .exits(0)
        .says("rejected: 1 objection")
        .says("R1: b is two.")
        .says("review: Sign it.")
        .says("worker:b");
    assert_eq!(resumed.accepted().finding("review")["waived"], true);
    assert_eq!(server.requests().len(), 3, "only the repair and its examination");
    project.proofmark(&["show"]).exits(0).says("accepted").says("applied to the working tree");
}
