//! Tests the ways to give `review` a change, a task and a verifier, and what it then shows.

use super::*;
use crate::harness::model::Reply;
use crate::harness::peers::project_for;

#[test]
fn a_right_patch_is_accepted_after_one_request_and_its_receipt_verifies() {
    let (project, server) = (all_done(), verifier([say(with_contract(approval()))]));
    let before = project.fingerprint();

    let ran = project.review(&server, &[]);

    assert!(
        ran.accepted().result()["reason"]
            .as_str()
            .unwrap()
            .ends_with("; reviewed against the task")
    );
    assert_eq!((ran.ledger(), server.requests().len()), (vec!["measured".into(); 2], 1));
    assert_eq!(project.fingerprint(), before);
    project.proofmark(&["verify", "--json", "--rerun", ran.receipt().to_str().unwrap()]).accepted();
    project.proofmark(&["apply"]).fails(2, "is a review");
    project.proofmark(&["resume", "--json"]).accepted();
}

#[test]
fn a_change_that_the_gate_rejects_costs_no_model_call() {
    let (project, server) = (all_done(), verifier([done()]));
    project.replace("cart.py", "- 10", "- 20");

    project.review(&server, &[]).rejected(&["regression: test_cart.py::test_discount"]);

    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_defect_leads_the_terminal_the_markdown_and_the_page() {
    let (project, receipt) = (half_done(), "../receipt");
    let command = format!("proofmark probe {}", finding_id("review", OBJECTION));

    let ran =
        Ran::of(&mut project.reviewing(&verifier(catching()), &["--task", TASK, "--out", receipt]));

    let markdown =
        project.proofmark(&["verify", receipt, "--format", "markdown"]).exits(3).stdout.clone();
    let page = project.read("../receipt/report.html");
    for shown in [&ran.exits(3).stdout, &markdown, &page] {
        let parts = [
            OBJECTION,
            "except ValueError",
            "old code",
            "it gave 2",
            "new code",
            "it gave -2",
            &command,
            "Quantities count",
        ];
        let places = parts.map(|it| shown.find(it).unwrap_or_else(|| panic!("no {it} in {shown}")));
        assert!(places.is_sorted(), "{places:?} in {shown}");
    }
}

#[test]
fn the_command_of_a_defect_runs_its_probe_again_and_passes_once_it_is_mended() {
    let (project, id) = (half_done(), finding_id("review", OBJECTION));
    let receipt = project.review(&verifier(catching()), &[]).exits(3).receipt();

    let ran = project.proofmark(&["probe", &id]);
    assert!(!ran.exits(1).says("> it gave 2").says("> it gave -2").stdout.contains("your tree"));

    project.sh(REST);
    project.proofmark(&["probe", &id]).exits(0).says("your tree    passes");
    project.sh(&format!("cp -r {} ../kept; rm -r ~/.local", receipt.display()));
    project.proofmark(&["probe", &id]).fails(2, "no run in this repository has");
    project.proofmark(&["probe", &id, "--receipt", "../kept", "--in-place"]).exits(0);
    project
        .proofmark(&["probe", "review-00000000", "--receipt", "../kept"])
        .fails(2, "has no probe");
}

#[test]
fn a_mistaken_defect_can_be_waived_without_another_request() {
    let (project, server) = (half_done(), verifier(catching()));
    project.review(&server, &[]).exits(3).says("If the verifier is mistaken: proofmark resume");

    let ran = project.proofmark(&["resume", "--json", "--waive", &finding_id("review", OBJECTION)]);

    assert_eq!(
        (&ran.accepted().finding("review")["waived"], server.requests().len()),
        (&json!(true), 3)
    );
}

#[test]
fn a_patch_file_and_a_task_file_work_as_users_save_them() {
    let project = half_done();
    project.sh("git diff | sed 's/$/\r/' >../change.patch; git checkout -q .");
    project.write("../task.md", format!("\u{feff}{}\r\n", TASK.replace('\n', "\r\n")));
    let flags = ["--json", "--patch", "../change.patch", "--task-file", "../task.md"];

    let ran = Ran::of(&mut project.reviewing(&verifier(catching()), &flags));

    ran.rejected(&[&format!("review: {OBJECTION}")]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn with_no_task_the_commit_messages_are_used() {
    let project = all_done();
    project.git(&["commit", "-qam", TASK]);
    project.sh("git format-patch --stdout HEAD^ >../mail.patch");
    for flags in [&["--base", "HEAD^"][..], &["--base", "HEAD^", "--patch", "../mail.patch"]] {
        let server = verifier([say(with_contract(approval()))]);

        let ran = Ran::of(project.reviewing(&server, flags).arg("--json"));

        ran.accepted().says("reviewed against its commit messages");
        assert_eq!(project.read(ran.receipt().join("task.md")), TASK);
    }
}

#[test]
fn with_no_task_at_all_only_a_regression_blocks_and_the_verdict_says_so() {
    let regression = "python3 -c 'from cart import total; assert total([(2, 0)]) == 2'";
    let objects = |probe| say(json!({"objections": [{"summary": "It changed.", "probe": probe}]}));
    let review =
        |probe| Ran::of(&mut half_done().reviewing(&verifier([objects(probe)]), &["--json"]));

    review(regression).rejected(&["review: It changed."]).says("only broken old behaviour");
    review(PROBE).accepted().says("with no task, reviewed only for broken old behaviour");
}

#[test]
fn a_changed_expectation_stays_a_warning_that_the_verifier_is_shown() {
    let (project, server) = (all_done(), verifier([say(with_contract(approval()))]));
    project.sh("sed -i 's/- 10/- 20/' cart.py; sed -i s/90/80/ test_cart.py; echo Notes >NOTES.md");

    project.review(&server, &[]).accepted().finding("expectation_changed");

    let brief = last_message(&server);
    let parts = [
        "# Changed lines that never ran",
        "No check ran line 3",
        "# Tests and checks that were loosened or changed",
        "test_discount",
        "# Diff of the source",
        "+        raise ValueError",
        "# Diff of the tests",
        "+def test_quantity",
        "# Diff of the other files",
        "+Notes",
    ];
    assert!(
        parts.map(|it| brief.find(it).unwrap_or_else(|| panic!("no {it} in {brief}"))).is_sorted()
    );
}

#[test]
fn a_verifier_that_fails_or_answers_nonsense_gives_no_verdict() {
    let nothing_covered = with_contract(json!({"coverage": [], "objections": []}));
    for (act, flags, exit) in [
        (say("Looks good to me!"), &[][..], 1),
        (say(json!({})), &[], 1),
        (say(nothing_covered), &[], 1),
        (Act::Reply(Reply::error(400, "no such model")), &[], 1),
        (done(), &["--verifier", "command:kill -9 $$"], 1),
        (run("true"), &["--max-steps", "2"], 4),
    ] {
        let ran = all_done().review(&verifier([act]), flags);

        assert!(!ran.exits(exit).receipt().join("verdict.json").exists());
    }
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let project = all_done();
    for (args, problem) in [
        (&["--task", " "][..], "the task is empty"),
        (&["main"], "is not the address of"),
        (&["--task-file", "-", "--patch", "-"], "cannot both come from stdin"),
        (&["--task-file", "../missing"], "cannot be read"),
        (&["--task", "Fix it."], "model"),
    ] {
        project
            .proofmark(&[&["review", "--check", "touch ../ran"], args].concat())
            .fails(2, problem);
    }
    assert_eq!(project.proofmark(&["runs", "--json"]).result()["runs"], json!([]));
}

#[test]
fn a_killed_review_resumes_and_repeats_neither_the_gate_nor_a_request() {
    let mut acts = catching();
    acts.insert(2, run("sleep 600"));
    let (project, server) = (half_done(), verifier(acts));
    let live = Live::start(&mut project.reviewing(&server, &["--task", TASK]));
    wait_until("the long command", || {
        project.sh("cat ~/.local/state/proofmark/runs/*/events.jsonl || :").contains("sleep 600")
    });
    drop(live);
    project.sh(REST);

    let ran = project.proofmark(&["resume", "--json"]);

    ran.rejected(&[&format!("review: {OBJECTION}")]).says("working tree has changed since");
    assert_eq!((ran.events("check_started").len(), server.requests().len()), (0, 4));
}

#[test]
fn codex_claude_code_or_any_command_can_be_the_verifier_with_no_model() {
    let script = format!(
        "cat >\"$PROOFMARK_SCRATCH/p\" <<'ALL'\n{PROBE}\nALL\nsh \"$PROOFMARK_SCRATCH/compare\" \"$PROOFMARK_SCRATCH/p\""
    );
    let Some(Act::Say(answer)) = catching().pop() else { unreachable!() };
    let command = format!("command:{script}\necho '{answer}'");
    for player in ["codex", "claude", &command] {
        let server = verifier([run(&script), say(&answer)]);
        let project = project_for(&server);
        project.sh(HALF);

        let ran = project.proofmark(&[
            "review",
            "--json",
            "--task",
            TASK,
            "--check",
            cart::CHECK,
            "--verifier",
            player,
        ]);

        assert_eq!(ran.rejected(&[&format!("review: {OBJECTION}")]).faults(), [""; 0]);
    }
}

#[test]
fn a_change_can_neither_add_nor_remove_its_verifiers_rules() {
    let denying = |rule: &str| json!({"permissions": {"deny": [rule]}}).to_string();
    let project = cart::project();
    project.write(".claude/settings.json", denying("Bash(tac:*)"));
    project.commit();
    project.sh(&format!("{HALF}\n{REST}"));
    project.write(".claude/settings.json", denying("Bash(echo:*)"));
    let server = verifier([run("tac cart.py"), run("echo it-ran"), say(with_contract(approval()))]);

    project.review(&server, &[]).accepted();

    let results = crate::harness::model::told(&server, "tool");
    assert!(results[0].starts_with("Refused") && results[1].starts_with("it-ran"), "{results:?}");
}

#[test]
fn reviewing_again_keeps_an_open_defect_and_a_waiver() {
    let (project, id) = (half_done(), finding_id("review", OBJECTION));
    project.review(&verifier(catching()), &[]).exits(3);
    let lenient = json!({"requirement": "R2", "test": "test_cart.py::test_quantity"});
    let server = verifier([say(examination(&[lenient], &[]))]);

    for edit in ["", "# Mended.\n"] {
        project.append("cart.py", edit);
        project.review(&server, &[]).rejected(&[&format!("review: {OBJECTION}")]);
    }
    assert_eq!(server.requests().len(), 0);

    project.proofmark(&["resume", "--json", "--waive", &id]).accepted();
    project.append("cart.py", "# Tidied.\n");
    assert_eq!(project.review(&server, &[]).accepted().finding("review")["waived"], true);
}

#[test]
fn commit_messages_that_say_nothing_leave_only_the_old_behaviour() {
    let project = half_done();
    project.git(&["commit", "-qasm", "wip"]);
    let nothing =
        json!({"changes_behaviour": true, "requirements": [], "coverage": [], "objections": []});

    let ran =
        Ran::of(&mut project.reviewing(&verifier([say(nothing)]), &["--json", "--base", "HEAD^"]));

    assert_eq!(ran.accepted().result()["review"], "old_behaviour");
    assert_eq!(project.read(ran.receipt().join("task.md")), "wip");
}
