//! Tests `proofmark pilot`, which compares a single agent with a team, on the example in
//! `examples/pilot`.

use serde_json::{Value, json};

use crate::harness::model::{Reply, Server};
use crate::harness::team::*;
use crate::harness::{Project, Ran};
use crate::schemas::validate;

/// For each task: its id, a phrase from its issue, its fix as a `sed` script, and a test that the
/// fix makes pass.
const TASKS: [[&str; 4]; 5] = [
    ["quantity", "Three mugs", "s/+ 0 . /* /", "[ $(line_total 2 2) = 4 ]"],
    ["shipping", "The banner promises", "s/-gt/-ge/", "[ $(shipping 5000) = 0 ]"],
    ["cents", "A receipt shows", "s/d[.]%d/d.%02d/", "dollars 5 | grep 05"],
    // This fix rounds up, so it passes its own test but fails the task's validation.
    ["tax", "Our tax is", "s/$1 . 8/($1 * 8 + 99)/", "[ $(tax 1249) = 100 ]"],
    ["coupon", "A $5 coupon", "s/$1 - $2/$1 > $2 ? $1 - $2 : 0/", "[ $(coupon 1 2) = 0 ]"],
];

fn example() -> Project {
    let project = Project::folder();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/pilot");
    project
        .sh(&format!("cp '{example}/pilot.toml' '{example}/make-repository' .; ./make-repository"));
    project
}

/// A scripted model. As the team it fixes every task. As the plain agent it fixes the first task,
/// and in the others only inspects the git history.
fn model() -> Server {
    let script = |request: &Value| {
        let text = request.to_string();
        let [id, quote, fix, test] = TASKS.into_iter().find(|task| text.contains(task[1])).unwrap();
        let once =
            |command: String| if text.contains("tool_calls") { done() } else { run(&command) };
        let requirement =
            json!({"id": "R1", "kind": "behaviour", "statement": "As told.", "quote": quote});
        let criteria = request["messages"][1]["content"]
            .as_str()
            .unwrap()
            .split("Acceptance criteria:")
            .nth(1)
            .unwrap();
        let criteria = criteria.lines().skip(1).map_while(|line| line.strip_prefix("- "));
        let mut requirements = vec![requirement.clone()];
        for (number, criterion) in (2..).zip(criteria) {
            requirements.push(json!({"id": format!("R{number}"), "kind": "behaviour", "statement": criterion, "quote": criterion}));
        }
        let probe = format!(". ./shop.sh; {test}");
        let coverage: Vec<_> = requirements
            .iter()
            .map(|it| json!({"requirement": it["id"], "probe": probe}))
            .collect();
        let act = match text.as_str() {
            it if it.contains(CONTRACT) => {
                say(json!({"changes_behaviour": true, "requirements": requirements}))
            }
            it if it.contains(SCOPE) => say(assignments(&[("all", &["."])])),
            it if it.contains("List the task's") => Act::Reply(approval_of_anything(request)),
            it if it.contains(VERIFIER) => say(json!({"coverage": coverage, "objections": []})),
            it if it.contains(WORKER) => {
                once(format!("sed -i '{fix}' shop.sh; echo '{probe}' >tests/new.sh"))
            }
            _ if id == "quantity" => {
                once(format!("sed -i '{fix}' shop.sh; printf '\\033[2J' >note"))
            }
            _ => once(
                "git log --all --reflog --format=%s; git remote -v; git fsck --unreachable".into(),
            ),
        };
        act.reply_to(request)
    };
    Server::respond(script).unwrap()
}

fn start(project: &Project, server: &Server, flags: &[&str]) -> Ran {
    let run = ["pilot", "run", "pilot.toml", "--out", "out", "--json"];
    Ran::of(project.with_model(server, &run).args(flags))
}

#[test]
fn a_cell_succeeds_only_with_validation_and_a_blind_review_of_its_very_patch() {
    let (project, server) = (example(), model());
    let pilot =
        |words: &str| project.proofmark(&format!("pilot {words}").split(' ').collect::<Vec<_>>());

    let ran = start(&project, &server, &["--seed", "3"]);

    assert_eq!(ran.exits(0).result()["unreviewed"], 6);
    let plan: Value = serde_json::from_str(&project.read("out/pilot.json")).unwrap();
    let pairs: Vec<_> = plan["cells"].as_array().unwrap().chunks(2).collect();
    assert!(pairs.iter().all(|it| it[0]["task"] == it[1]["task"] && it[0]["arm"] != it[1]["arm"]));
    assert!(pairs.iter().any(|it| it[0]["arm"] != pairs[0][0]["arm"]), "{pairs:?}");
    assert_ne!(
        pairs.iter().map(|it| &it[0]["task"]).collect::<Vec<_>>(),
        TASKS.map(|task| task[0])
    );
    let asked = server.requests().into_iter().map(|it| it["messages"].to_string());
    let looked: Vec<_> =
        asked.filter(|it| it.contains("The banner") && it.contains("Open the shop")).collect();
    assert!(
        !looked.is_empty()
            && looked.iter().all(|it| !it.contains("Mend shipping") && !it.contains("origin"))
    );
    assert!(!json!(server.requests()).to_string().contains("git checkout"));

    let (mut shown, mut labels) = (ran.stdout.clone() + &ran.stderr, Vec::new());
    for _ in 0..6 {
        pilot("report out").fails(2, "reviews are missing");
        let case = pilot("review out --json").result()["case"].clone();
        let label = case["label"].as_str().unwrap().to_owned();
        shown += &pilot("review out").says(&label).says("--- a/shop.sh").stdout;
        let word = if case["task"] == "coupon" { "--reject" } else { "--accept" };
        pilot(&format!("review out {label} {word} --reviewer Tester --minutes 2")).exits(0);
        labels.push(label);
    }
    assert!(["baseline", "orchestrated", "\u{1b}"].iter().all(|it| !shown.contains(it)), "{shown}");
    pilot(&format!("review out {} --reject --reviewer Other", labels[0])).fails(2, "already");
    let reported = pilot("report out --json");
    let report = reported.exits(0).says("failed validation").says("rejected in review").result();
    let tally = |arm: &str| {
        ["/successes/count", "/false_dones", "/review_minutes"]
            .map(|it| report[arm].pointer(it).unwrap())
    };
    assert_eq!(
        json!([tally("baseline"), tally("orchestrated"), report["p_value"]]),
        json!([[1, 0, 2], [3, 2, 10], 0.5])
    );
    validate("events", &[ran.lines(), reported.lines()].concat()).unwrap();

    let requests = server.requests().len();
    start(&project, &server, &[]).exits(0);
    start(&project, &server, &["--max-steps", "9"]).fails(2, "differs in its model or flags");
    project.configure("effort = 'high'");
    start(&project, &server, &[]).fails(2, "differs in its config");
    assert_eq!(server.requests().len(), requests);
    project.sh(&format!("cp out/reviews/{}.json out/reviews/{}.json", labels[0], labels[1]));
    pilot("report out").fails(2, "reviews are missing (1)");
    project.sh("for patch in out/cells/*/1/tree.patch; do [ -s $patch ] && sed -i s/shop/other/ $patch; done; true");
    pilot("report out").fails(1, "has changed since it was validated");
}

#[test]
fn a_pilot_whose_model_never_answers_stores_no_cell() {
    let (project, server) = (example(), Server::start(Vec::new()).unwrap());
    let saved = project.read("pilot.toml").replacen("validation = [", "validation = 'true' # ", 1);
    let saved = saved.replacen("validation = [", "validation = 'pytset' # ", 1);
    project.write("pilot.toml", format!("\u{feff}{}", saved.replace('\n', "\r\n")));

    let ran = start(&project, &server, &[]);

    ran.fails(1, "before any model answered")
        .says("The validation of quantity passes with no patch");
    ran.says("shipping: `pytset` cannot be started");
    assert!(!project.has("out/cells/01/1/result.json"));
    project.proofmark(&["pilot", "review", "out"]).fails(2, "cells that are not run yet");
}

#[test]
fn a_manifest_that_cannot_work_is_refused_before_any_model_is_asked() {
    let (project, server) = (example(), model());
    let manifest = project.read("pilot.toml");
    let commit = manifest.split("commit = ").nth(1).unwrap().lines().next().unwrap();
    for (old, new, problem) in [
        (
            &manifest[manifest.rfind("[[task]]").unwrap()..],
            "",
            "the number of tasks in pilot.toml is 4",
        ),
        ("criteria", "critera", "unknown key `critera`"),
        (commit, "'main'", "its commit is not a full id"),
        (commit, &format!("'{}'", "1".repeat(40)), "task quantity: git checkout failed"),
        ("\"cents\"", "'tax'", "another task has the same id"),
        ("\"shop\"", "'nowhere'", "task quantity: git clone failed"),
        ("validation = [", "validation = [] # ", "it has no validation"),
        ("validation =", "setup = 'echo Broken; false'\nvalidation =", "failed (exit 1): Broken"),
    ] {
        project.write("pilot.toml", manifest.replacen(old, new, 1));

        start(&project, &server, &[]).fails(2, problem);

        assert!(!project.has("out") && server.requests().is_empty());
    }
}

#[test]
fn a_limit_is_no_false_claim_and_every_second_attempt_is_shown() {
    let project = example();
    let pid_file = project.beside("arm.pid");
    project.configure("[sandbox]\nmode = 'off'");
    let mut acts = vec![
        run("true"),
        run(&format!("echo $$ >{pid_file}; sleep 600")),
        run("true"),
        Act::Reply(Reply::error(402, "Empty")),
    ];
    acts.reverse();
    let server = Server::respond(move |request| {
        acts.pop().unwrap_or(run("echo >>shop.sh")).reply_to(request)
    })
    .unwrap();
    // With this seed, the first cell belongs to the baseline arm.
    let flags = ["pilot", "run", "pilot.toml", "--out", "out", "--seed", "3", "--max-steps", "2"];
    let killed = Live::start(&mut project.with_model(&server, &flags));
    wait_until("the arm's command", || {
        project.has(&pid_file) && project.read(&pid_file).ends_with('\n')
    });
    drop(killed);
    wait_until("the arm to end", || {
        !project.has(format!("/proc/{}", project.read(&pid_file).trim()))
    });

    start(&project, &server, &flags[5..]).exits(0).says("Add --retry");
    start(&project, &server, &[&flags[5..], &["--retry"]].concat()).exits(0);

    while let Some(label) =
        project.proofmark(&["pilot", "review", "out", "--json"]).result()["case"]["label"].as_str()
    {
        project
            .proofmark(&["pilot", "review", "out", label, "--reject", "--reviewer", "Tester"])
            .exits(0);
    }
    let reported = project.proofmark(&["pilot", "report", "out", "--json"]);
    reported
        .says("failed both (steps limit)")
        .says("--model=local/scripted")
        .says("Baseline: interrupted; exit 1");
    assert_eq!(reported.result()["baseline"]["false_dones"], 0);
}
