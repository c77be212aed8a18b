//! Tests the commands for stored runs: `runs`, `show`, `resume`, `apply` and `clean`.

use serde_json::json;

use crate::harness::model::{Reply, Server};
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

/// A scripted model whose worker fixes the cart's bug and adds a test for it.
fn honest() -> Server {
    Script::default().on(WORKER, [run(HALF), done()]).serve()
}

/// The phase of each run that `proofmark runs` lists, latest first.
fn phases(project: &Project) -> Vec<String> {
    let listed = project.proofmark(&["runs", "--json"]).exits(0).result();
    listed["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["phase"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_stopped_run_resumes_from_anywhere_with_another_verifier_and_pays_only_for_that() {
    let project = cart::project();
    // The worker also tests the second requirement. An untested line would cause a warning, which
    // would go back to the worker and add a request after the verifier's.
    let test =
        "def test_negative():\n    import pytest\n    pytest.raises(ValueError, total, [(1, -1)])";
    let broken = Script::team()
        .on(WORKER, [run(&format!("{HALF}\n{REST}\necho '{test}' >>test_cart.py")), done()])
        .on(VERIFIER, [Act::Reply(Reply::error(400, "no such model"))])
        .serve();
    let run = project.team(&broken, &[]).exits(1).run();
    project.proofmark(&["show"]).exits(0).says("stopped").says(&format!("proofmark resume {run}"));
    let sound = Script::team().serve();

    let mut resume =
        project.with_model(&sound, &["resume", &run[run.len() - 6..].to_uppercase(), "--json"]);
    let resumed = Ran::of(resume.current_dir(&project.home));

    assert_eq!(resumed.accepted().run(), run);
    assert_eq!((sound.requests().len(), resumed.events("check_started").len()), (1, 0));
    assert!(project.read("cart.py").contains("ValueError"));
    let events = project.read(resumed.receipt().join("events.jsonl"));
    assert_eq!(
        (events.matches("taken_up").count(), events.matches(r#""scouted""#).count()),
        (2, 1)
    );
}

#[test]
fn a_run_out_of_rounds_goes_on_with_more() {
    let (project, server) = (cart::project(), Script::caught_and_repaired().serve());
    project.team(&server, &["--max-rounds", "1"]).exits(3);
    let before = server.requests().len();

    project.proofmark(&["resume"]).exits(3).says("is over");
    assert_eq!(server.requests().len(), before);
    project.proofmark(&["resume", "--json", "--max-rounds", "2"]).accepted();
}

#[test]
fn a_resumed_run_keeps_its_model_and_persona_but_takes_the_configs_new_limits() {
    let (project, server, other) = (cart::project(), honest(), honest());
    let configure = |server: &Server, rest: &str| {
        project.configure(&format!(
            "model = 'local/scripted'\nbase_url = '{}'\n{rest}",
            server.base_url()
        ))
    };
    project.write(project.beside("persona.md"), "You are terse.");
    configure(
        &server,
        &format!("persona = '{}'\nlimits.max_steps = 1", project.beside("persona.md")),
    );
    project.proofmark(&["solve", cart::TASK, "--json"]).exits(4);
    project.remove("../persona.md");
    configure(&other, "limits.max_steps = 9");

    project.proofmark(&["resume", "--json"]).accepted();

    assert_eq!((server.requests().len(), other.requests().len()), (3, 0));
    assert!(server.requests()[1].to_string().contains("You are terse."));
}

#[test]
fn a_resumed_run_keeps_every_flag_that_it_began_with() {
    let (project, server) = (cart::project(), honest());
    project.sh("ssh-keygen -qt ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingkey $PWD/../key");
    let flags = "--max-steps 1 --sign --no-apply --check-timeout 90s --must-pass true --permissions yolo \
                 --deny Bash(curl:*) --isolation copy --worker builtin --timeout 600.5 --max-rounds 2";
    project.solve(&server, &flags.split(' ').collect::<Vec<_>>()).exits(4);

    let resumed = project.proofmark(&["resume", "--json", "--max-steps", "9"]);

    let receipt = resumed.accepted().receipt();
    let evidence: serde_json::Value =
        serde_json::from_str(&project.read(receipt.join("evidence/evidence.json"))).unwrap();
    assert_eq!(
        (&evidence["isolation"], &evidence["plan"]["check_timeout_ms"]),
        (&json!("copy"), &json!(90_000))
    );
    assert!(project.has(receipt.join("manifest.json.sig")));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_cost_limit_holds_across_resumes() {
    let project = cart::project();
    project.configure("price = { input = 100, output = 100 }\nmax_output_tokens = 100");
    let server = Script::default().on(WORKER, [run("true")]).serve();
    project.solve(&server, &["--max-cost", "1"]).exits(4).says("proofmark resume");
    let before = server.requests().len();

    let again = project.proofmark(&["resume", "--json"]);

    assert!(again.exits(4).result()["usage"]["cost"].as_f64().unwrap() <= 1.0);
    assert!(before > 0 && server.requests().len() == before);
}

#[test]
fn a_stored_patch_is_shown_and_applied_later_with_no_model() {
    let project = cart::project();
    let solved = project.solve(&honest(), &["--no-apply"]);
    solved.accepted().says(&format!("proofmark apply {}", solved.run()));
    let patch = project.proofmark(&["show", "--patch"]).exits(0).stdout.clone();
    assert_eq!(patch, project.read(solved.receipt().join("change.patch")));
    project.append("cart.py", "\n\nRATE = 2\n");

    project.proofmark(&["apply", "--json"]).accepted();

    assert_eq!(project.read("cart.py"), cart::fixed_source() + "\n\nRATE = 2\n");
    project.proofmark(&["verify", solved.receipt().to_str().unwrap()]).exits(0);
    project.git(&["checkout", "."]);
    project.proofmark(&["resume"]).exits(0).says("is over");
    assert_eq!(project.read("cart.py"), cart::SOURCE, "resume delivers nothing twice");
    project.proofmark(&["apply", "--branch", "fix"]).exits(0);
    assert_eq!(project.git(&["show", "fix:cart.py"]), cart::fixed_source());
}

#[test]
fn apply_refuses_what_was_not_accepted_and_fails_on_a_conflict() {
    let project = cart::project();
    let rejected =
        project.solve(&Script::default().on(WORKER, [done()]).serve(), &[]).exits(3).run();
    project.solve(&honest(), &["--no-apply"]).accepted();
    project.replace("cart.py", "sum(price for", "sum(2 * price for");
    let before = project.fingerprint();

    project.proofmark(&["apply", &rejected]).fails(2, "has no accepted patch");
    project.proofmark(&["apply"]).exits(5).says("not applied");
    project.sh("mkdir docs");
    let from_below =
        Ran::of(project.command(&["apply", &rejected]).current_dir(project.root.join("docs")));
    from_below.says("| git -C \"$(git rev-parse --show-toplevel)\" apply");

    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_run_is_named_without_doubt_and_its_words_stay_text() {
    let project = cart::project();
    project.proofmark(&["show"]).fails(2, "no run was started");
    for task in ["First.", "Second \x1b]0;title\x07\x1b[2J task."] {
        let server = Script::default().on(WORKER, [done()]).serve();
        Ran::of(&mut project.with_model(&server, &["solve", task, "--check", "true"])).exits(3);
    }

    for command in ["runs", "show", "watch"] {
        assert!(!project.proofmark(&[command]).says("Second").stdout.contains(['\x1b', '\x07']));
    }
    project.proofmark(&["show", "20"]).fails(2, "fits 2 runs");
    for name in ["", "../runs", "nothing"] {
        project.proofmark(&["clean", name]).fails(2, "there is no run");
    }
    project.sh("mkdir other; git -C other init -q");
    let other = |args| Ran::of(project.command(args).current_dir(project.root.join("other")));
    assert_eq!(other(&["runs", "--json"]).result()["runs"], json!([]));
    other(&["runs", "--all"]).says("First.");
}

#[test]
fn clean_keeps_undelivered_work_and_receipts_unless_told() {
    let (project, out) = (cart::project(), "../out");
    let stopped = project.solve(&honest(), &["--max-steps", "1"]).exits(4).run();
    project.solve(&honest(), &["--no-apply"]).accepted();
    project.solve(&Script::default().on(WORKER, [done()]).serve(), &["--out", out]).exits(3);
    let applied = project.solve(&honest(), &[]).accepted().receipt();
    let gated = project.gate(&["--check", cart::CHECK]).accepted().receipt();

    project.proofmark(&["clean", "--dry-run"]).exits(0).says("Would delete");
    project.proofmark(&["clean", "--older-than", "1d"]).exits(0).says("no run to delete");
    assert_eq!(phases(&project), ["accepted", "rejected", "accepted", "stopped"]);
    project.proofmark(&["clean"]).exits(0).says(&format!("Kept {stopped}"));
    assert_eq!(phases(&project), ["accepted", "stopped"]);
    assert_eq!(project.sh("find ~/.cache -name cart.py"), "");
    assert!(applied.exists() && gated.exists());
    project.proofmark(&["clean", "--all", "--receipts"]).exits(0);
    assert!(!applied.exists() && !gated.exists() && project.has("../out/verdict.json"));
    project.proofmark(&["clean", &stopped]).exits(0);
    assert_eq!(phases(&project), ["accepted"]);
    project.gate(&["--check", cart::CHECK]).accepted();
}

#[test]
fn another_worker_can_take_over_from_one_that_gave_up_or_did_nothing() {
    for answer in ["CANNOT COMPLETE: too hard.", "Done."] {
        let project = cart::project();
        project.solve(&Script::default().on(WORKER, [say(answer)]).serve(), &[]).exits(3);

        project.proofmark(&["resume", "--json", "--worker", &format!("command:{HALF}")]).accepted();
    }
}

#[test]
fn a_rejection_after_a_merge_is_shown_and_can_be_waived() {
    let project = cart::project();
    project.solve(&honest(), &["--no-apply"]).accepted();
    project.write(
        "test_old.py",
        "from cart import total\ndef test_old():\n    assert total([(2, 3)]) == 2\n",
    );
    let id = project.proofmark(&["apply", "--json"]).exits(3).finding("regression")["id"].clone();

    project.proofmark(&["finding", "list"]).says(id.as_str().unwrap());
    project
        .proofmark(&["resume", "--waive", id.as_str().unwrap()])
        .fails(2, "only once it was merged");
    project.proofmark(&["apply", "--json"]).accepted();

    project.replace("cart.py", "price * quantity", "quantity * price");
    project.proofmark(&["apply"]).exits(5).says("applied before");
    project.proofmark(&["show"]).says("applied to the working tree");
}
