//! Tests the verifier that ends a solo `solve`, and the ways to turn it off.

use super::*;

fn solve(project: &Project, server: &Server, flags: &[&str]) -> Ran {
    let solve = [&["solve", TASK, "--json", "--check", cart::CHECK], flags].concat();
    Ran::of(&mut project.with_model_and_defaults(server, &solve))
}

#[test]
fn a_solo_run_is_caught_by_a_probe_that_its_worker_can_run() {
    for isolation in ["mount", "copy", "in-place"] {
        let probe = format!("bash \"$PROOFMARK_SCRATCH/{}.sh\"", finding_id("review", OBJECTION));
        let again = examination(&[json!({"requirement": "R2", "probe": name_of(PROBE)})], &[]);
        let server = Script::default()
            .on(WORKER, [run(HALF), done(), run(&format!("cd /; {probe}")), run(REST), done()])
            .on(VERIFIER, catching().into_iter().chain([say(again)]))
            .serve();
        let project = cart::project();

        let ran = solve(&project, &server, &["--isolation", isolation]);

        assert_eq!(ran.accepted().rounds()[0], json!([format!("review: {OBJECTION}")]));
        assert_eq!((ran.faults(), ran.ledger()), (vec![], vec!["measured".into(); 2]));
        assert!(project.read("cart.py").contains("raise ValueError"));
        assert!(asked(&server, "scout").is_empty());
        let to_worker = asked(&server, WORKER);
        assert!(to_worker[0].contains("may pin") && to_worker[0].contains("able to appeal"));
        assert!(
            to_worker[2].contains(&probe.replace('"', "\\\""))
                && to_worker[2].contains("as a test")
        );
        assert_eq!(to_worker[3].matches("it gave -2").count(), 2, "the worker ran the probe");
        let tools: Vec<_> = server.requests().iter().map(|it| it["tools"].clone()).collect();
        assert!(tools.iter().all(|it| *it == tools[0]));
    }
}

#[test]
fn with_the_review_off_the_verdict_says_that_nobody_held_the_patch_to_the_task() {
    for (flags, config) in [(&["--no-review"][..], ""), (&[], "[review]\nenabled = false")] {
        let (project, server) =
            (cart::project(), Script::default().on(WORKER, [run(HALF), done()]).serve());
        project.configure(config);

        let ran = solve(&project, &server, flags);

        assert_eq!(
            ran.accepted().result()["reason"],
            "proved by 1 test; nobody held the patch to the task"
        );
        assert!(asked(&server, "verifier").is_empty());
    }
}

#[test]
fn a_project_that_is_not_trusted_cannot_turn_the_review_off() {
    let (project, server) =
        (cart::project(), Script::default().on(WORKER, [run(HALF), done()]).serve());
    project.write("proofmark.toml", "[review]\nenabled = false");

    solve(&project, &server, &[])
        .accepted()
        .says("`review.enabled` in")
        .says("reviewed against the task");
}

#[test]
fn a_run_keeps_its_review_when_it_is_resumed() {
    let (project, server) =
        (cart::project(), Script::default().on(WORKER, [run(HALF), done()]).serve());
    solve(&project, &server, &["--max-steps", "2"]).exits(4);
    assert_eq!(project.read("cart.py"), cart::SOURCE);
    project.configure("[review]\nenabled = false");

    project.proofmark(&["resume", "--json"]).accepted().says("reviewed against the task");
}

#[test]
fn a_run_falls_back_to_its_reviewed_tree_without_another_request() {
    let work = [
        run(&format!("{HALF}\n{REST}\ntouch debug.log")),
        done(),
        run("echo oops >cart.py"),
        done(),
    ];
    let server =
        Script::default().on(WORKER, work).on(VERIFIER, [say(with_contract(approval()))]).serve();

    let ran = solve(&cart::project(), &server, &["--max-rounds", "2"]);

    assert_eq!((ran.accepted().events("fell_back").len(), asked(&server, VERIFIER).len()), (1, 1));
}

#[test]
fn a_run_that_an_earlier_release_began_resumes_with_no_verifier() {
    let (project, server) =
        (cart::project(), Script::default().on(WORKER, [run(HALF), done()]).serve());
    let run = solve(&project, &server, &["--max-steps", "1"]).exits(4).run();
    // This key is all that tells today's solo run from an earlier release's.
    let journal = project.home.join(format!(".local/state/proofmark/journals/{run}/journal.jsonl"));
    project.replace(journal.to_str().unwrap(), r#""review":"task","#, "");

    let ran = project.proofmark(&["resume", "--json"]);

    assert_eq!(ran.accepted().result()["reason"], "proved by 1 test");
    assert!(asked(&server, VERIFIER).is_empty());
}
