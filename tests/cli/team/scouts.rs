//! Tests the scouts, the read-only roles that list a task's requirements, divide the work and
//! propose checks before any worker starts.

use serde_json::json;

use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

#[test]
fn an_invented_quote_and_a_forgotten_item_go_back_to_the_scout() {
    let mut invented = contract();
    invented["requirements"][1]["quote"] = json!("Return zero for a negative quantity");
    let server = Script::team().on(CONTRACT, [say(invented), say(contract())]).serve();

    let ran = cart::project().team(&server, &[]);

    assert_eq!(
        ran.accepted().faults(),
        [
            r#"R2: The task does not say "Return zero for a negative quantity". Its nearest words are "Raise ValueError for a negative quantity."."#,
            r#"Nothing quotes this item of the task: "- Raise ValueError for a negative quantity.". Add it to `requirements` or `background`."#,
        ]
    );
    assert!(asked(&server, WORKER).iter().all(|brief| !brief.contains("Return zero")));
}

#[test]
fn assignments_that_overlap_are_refused_and_nobody_starts_work() {
    for (shares, fault) in [
        (
            assignments(&[("a", &["lib"]), ("b", &["./lib/x.py"])]),
            "`a` and `b` overlap in `lib/x.py`",
        ),
        (assignments(&[("a", &["../other"])]), "is not a path from the repository's root"),
        (
            json!({"assignments": [{"name": "a", "goal": "", "paths": ["."], "after": ["a"]}]}),
            "can never start",
        ),
    ] {
        let server = Script::team().on(SCOPE, [say(shares)]).serve();

        let ran = cart::project().team(&server, &[]);

        ran.fails(1, "the scope-scout gave no usable answer").says(fault).says("proofmark resume");
        assert_eq!((asked(&server, SCOPE).len(), asked(&server, WORKER).len()), (3, 0));
    }
}

#[test]
fn a_scout_cannot_change_the_tree() {
    let project = cart::project();
    let server = Script::team().on(CONTRACT, [run("echo x > scouted.py"), say(contract())]).serve();

    project.team(&server, &[]).accepted();

    assert!(asked(&server, CONTRACT)[1].contains("read-only"));
    assert!(!project.has("scouted.py"));
}

/// A project in which Proofmark detects no check, although the script `verify` could serve as one.
fn undetectable() -> Project {
    Project::new(&[("greet", "echo helo\n"), ("verify", "true\n")])
}

#[test]
fn a_scout_proposes_checks_where_none_is_detected_and_the_receipt_says_so() {
    let proposals = ["no-such-runner", "sh verify"].map(|it| say(json!({"checks": [it]})));
    let work = "echo 'echo hello' >greet; mkdir tests; echo 'sh greet | grep hello' >tests/a";
    let project = undetectable();
    project.write("verify", "for test in tests/*; do [ ! -e $test ] || sh $test || exit 1; done\n");
    let server =
        Script::default().on(CHECK_SCOUT, proposals).on(WORKER, [run(work), done()]).serve();

    let ran = Ran::of(&mut project.with_model(&server, &["solve", "Spell it right.", "--json"]));

    ran.proved_by(&["sh verify"]);
    assert!(ran.faults()[0].contains("`no-such-runner` fails before any change"));
    assert!(ran.result()["notes"].to_string().contains("A model proposed the checks"), "{ran}");
    assert!(asked(&server, WORKER)[0].contains("`sh verify`"));
}

#[test]
fn with_no_check_even_from_the_scout_nothing_starts() {
    let (project, none) = (undetectable(), say(json!({"checks": []})));
    let server = Script::default().on(CHECK_SCOUT, [none]).serve();

    Ran::of(&mut project.with_model(&server, &["solve", "Spell it right."])).fails(2, "no check");

    assert_eq!(project.proofmark(&["runs", "--json"]).result()["runs"], json!([]));
}

#[test]
fn words_that_two_items_share_quote_only_one() {
    let mut vague = contract();
    vague["requirements"] =
        json!([{"id": "R1", "kind": "behaviour", "statement": "", "quote": "quantity"}]);

    let ran = cart::project()
        .team(&Script::team().on(CONTRACT, [say(vague), say(contract())]).serve(), &[]);

    assert!(ran.accepted().faults()[0].contains("Nothing quotes this item of the task: \"- Raise"));
}

#[test]
fn one_detected_check_that_cannot_run_calls_the_scout_however_slow_the_checkout() {
    let project = cart::project();
    project
        .write("package.json", r#"{"scripts": {"test": "browser-runner-that-is-not-installed"}}"#);
    project.write(".gitattributes", "package.json filter=slow\n");
    project.commit();
    let once = format!("mkdir {} 2>/dev/null && sleep 4; cat", project.beside("slept"));
    project.git(&["config", "filter.slow.smudge", &once]);
    let proposal = say(json!({"checks": [cart::CHECK]}));
    let server =
        Script::default().on(CHECK_SCOUT, [proposal]).on(WORKER, [run(HALF), done()]).serve();

    let ran = Ran::of(&mut project.with_model(&server, &["solve", cart::TASK, "--json"]));

    ran.proved_by(&["test_cart.py::test_quantity"]);
    assert!(asked(&server, CHECK_SCOUT)[0].contains("`npm test` fails before any change"));
    assert!(project.has(project.beside("slept")));
}
