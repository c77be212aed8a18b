//! Tests permission modes and rules: how flags and config set them, and how a refused tool call is
//! reported.

use serde_json::json;

use crate::harness::model::{bash, done, fix, serve, told, write};
use crate::harness::{Project, Ran, cart};

/// What `proofmark permit` decides for a shell command: "allow" or "deny".
fn decision(project: &Project, command: &str, flags: &[&str]) -> String {
    let ran = project.proofmark(&[&["permit", command, "--json"], flags].concat());
    ran.exits(0).result()["decision"].as_str().unwrap().into()
}

#[test]
fn inline_code_is_refused_and_the_way_forward_then_works() {
    let project = Project::new(&[("shop/__init__.py", "PRICE = 42\n")]);
    let server = serve([bash("python3 -c 'import shop; print(shop.PRICE)'"), done()]);

    let ran = Ran::of(&mut project.with_model(&server, &["run", "Go", "--json"]));

    assert_eq!(ran.exits(0).result()["refusals"], json!({"inline_code": 1}));
    ran.says("refused   inline code: 1");
    let refusal = told(&server, "tool").remove(0);
    let (_, way) = refusal.split_once("Instead, write the code to ").unwrap();
    let (file, _) = way.split_once(" with write_file").unwrap();
    let command = way.split('`').nth(1).unwrap();

    let server = serve([write(&[(file, "import shop; print(shop.PRICE)")]), bash(command), done()]);
    let ran = Ran::of(&mut project.with_model(&server, &["run", "Go", "--json"]));

    assert_eq!(ran.exits(0).result()["refusals"], json!({}));
    assert_eq!(told(&server, "tool")[1], "42\n[exit 0]");
}

#[test]
fn the_users_uncommitted_work_survives_a_checkout() {
    let project = cart::project();
    project.append("cart.py", "# mine\n");
    let before = project.fingerprint();
    let server = serve([bash("git checkout -- ."), bash("git push"), done()]);

    let ran =
        Ran::of(&mut project.with_model(&server, &["-p", "Go", "--json", "--max-steps", "2"]));

    assert_eq!(ran.exits(4).result()["refusals"], json!({"discard": 1, "publish": 1}));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn in_solve_discarding_is_ordinary_and_the_count_comes_before_the_verdict() {
    let project = cart::project();
    project.write("notes", "mine");
    let discard = bash("echo x >> notes; git checkout -- . && git clean -fd");
    let server = serve([discard, bash("make"), fix(), done()]);

    let ran = project.solve(&server, &["--deny", "Bash(make:*)"]);

    assert_eq!(ran.accepted().events("refusals")[0]["refusals"], json!({"rule": 1}));
    ran.says("refused   rule: 1");
    assert_eq!(project.read("notes"), "mine");
}

#[test]
fn a_rules_path_leads_from_the_top_of_the_project() {
    let project = Project::new(&[("src/a", "one")]);
    let server = serve([write(&[("a", "two")]), done()]);
    let mut command = project.with_model(&server, &["-p", "Go", "--deny", "Edit(src/**)"]);

    Ran::of(command.current_dir(project.root.join("src"))).exits(0).says("rule: 1");

    assert_eq!(project.read("src/a"), "one");
}

#[test]
fn permit_answers_and_runs_nothing() {
    let project = Project::folder();

    assert_eq!(decision(&project, "touch made", &[]), "allow");
    assert_eq!(decision(&project, "touch made", &["--permissions", "ask"]), "deny");
    assert_eq!(decision(&project, "git push", &["--allow", "Bash(git push:*)"]), "allow");
    project.proofmark(&["permit", "python -c 1"]).exits(0).says("deny: ").says("write_file");
    assert!(!project.has("made"));
}

#[test]
fn a_projects_file_can_only_tighten() {
    let project = Project::folder();
    let loose =
        "[permissions]\nmode = 'yolo'\nallow = ['Bash(git push:*)']\nask = ['Bash(make:*)']";

    project.write("proofmark.toml", loose);
    assert_eq!(decision(&project, "git push", &[]), "deny");
    assert_eq!(decision(&project, "make", &["--permissions", "yolo"]), "deny");
    project.proofmark(&["permit", "ls"]).says("`permissions.mode`").says("`permissions.allow`");

    project.configure("[permissions]\nmode = 'yolo'");
    assert_eq!(decision(&project, "git push", &[]), "allow");
    project.write("proofmark.toml", "[permissions]\nmode = 'read-only'");
    assert_eq!(decision(&project, "touch a", &[]), "deny");
}

#[test]
fn a_rule_that_can_never_match_is_bad_usage() {
    let project = Project::folder();
    project.proofmark(&["permit", "ls", "--deny", "Bash(a | b)"]).exits(2).says("can never match");

    project.configure("[permissions]\ndeny = ['Shell(ls)']");
    project.proofmark(&["permit", "ls"]).exits(2).says("can never match");
}
