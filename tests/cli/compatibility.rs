//! Tests that receipts, configs and benchmark runs stored by earlier releases still open. The
//! fixtures must never be regenerated, because they stand for files that users already have.

mod state;

use serde_json::json;

use crate::harness::Project;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Recreates the git repository in which the newer fixtures were recorded, with the same commit id.
fn shop() -> Project {
    let project = Project::folder();
    project.git(&["init", "-qb", "main"]);
    project
        .sh(&format!("git fast-import --quiet <'{FIXTURES}/shop.fast-export'; git reset --hard"));
    project
}

/// An empty folder with a copy of `fixture` in its subfolder `run`.
fn copy_of(fixture: &str) -> Project {
    let project = Project::folder();
    project.sh(&format!("cp -R '{FIXTURES}/{fixture}' run"));
    project
}

#[test]
fn a_receipt_of_format_1_verifies_and_reruns() {
    let fixture = format!("{FIXTURES}/receipt-v1");
    let (project, receipt) = (Project::new(&[]), format!("{fixture}/receipt"));
    project.git(&["apply", &format!("{fixture}/base.patch")]);
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    for flags in [&["--json"][..], &["--json", "--rerun"]] {
        let ran = project.proofmark(&[&["verify", &receipt], flags].concat());

        ran.proved_by(&["test_cart.py::test_quantity"]);
        ran.warns(&["preexisting_failure: test_cart.py::test_wish", "stray_file: debug.txt"]);
    }
}

#[test]
fn a_receipt_of_rules_2_verifies_and_reruns() {
    let fixture = format!("{FIXTURES}/receipt-rules-v2");
    let (project, receipt) = (Project::new(&[]), format!("{fixture}/receipt"));
    project.git(&["apply", &format!("{fixture}/base.patch")]);
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    for flags in [&["--json"][..], &["--json", "--rerun"]] {
        let ran = project.proofmark(&[&["verify", &receipt], flags].concat());

        ran.proved_by(&["test_cart.py::test_quantity"]).warns(&[
            "test_loosened: test_cart.py::test_empty",
            "check_loosened: cart.py",
            "untested_change: cart.py",
        ]);
    }
}

#[test]
fn a_receipt_of_rules_3_verifies_with_its_grouped_waiver_and_its_diagnostics() {
    let fixture = format!("{FIXTURES}/receipt-rules-v3");
    let (project, receipt) = (Project::new(&[]), format!("{fixture}/receipt"));
    project.git(&["apply", &format!("{fixture}/base.patch")]);
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    let ran = project.proofmark(&["verify", &receipt, "--json"]);

    ran.proved_by(&["test_cart.py::test_quantity"]).says("New from ruff");
    assert_eq!(ran.finding("test_weakened")["tests"].as_array().unwrap().len(), 2);
}

#[test]
fn a_verdict_of_older_rules_stands_with_a_note_on_todays() {
    let fixture = format!("{FIXTURES}/receipt-v1");
    let (project, receipt) = (Project::new(&[]), format!("{fixture}/receipt"));
    project.git(&["apply", &format!("{fixture}/base.patch")]);
    project.commit();
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    let ran = project.proofmark(&["verify", &receipt, "--json"]);

    assert_eq!(ran.accepted().result()["rules_version"], 1);
    ran.says(
        "Today's rules would judge its evidence differently: accepted, checks pass, but nothing",
    );
    project.write("other.txt", "new");
    project.proofmark(&["verify", &receipt]).exits(3).says("They differ in other.txt.");
}

#[test]
fn a_teams_signed_receipt_of_format_1_verifies_and_reruns() {
    let (project, fixture) = (shop(), format!("{FIXTURES}/team-receipt-v1"));
    let [receipt, signers] = ["receipt", "signers"].map(|name| format!("{fixture}/{name}"));
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    for flags in [&["--json"][..], &["--json", "--rerun"]] {
        let verify = ["verify", &receipt, "--allowed-signers", &signers];
        let ran = project.proofmark(&[&verify, flags].concat());

        let ledger = ran.proved_by(&["sh test.sh"]).result()["ledger"].clone();
        assert_eq!([&ledger[0]["standing"], &ledger[1]["standing"]], ["measured", "judged"]);
        assert_eq!(ran.events("signed")[0]["signer"], "ci@example.org");
    }
}

#[test]
fn a_config_with_every_key_of_the_first_release_holds() {
    let project = shop();
    project.remove("proofmark.toml");
    project.commit();
    project.configure(&project.read(format!("{FIXTURES}/config-v1.toml")));
    project.replace("total.sh", "+", "*");

    let answer = |command| project.proofmark(&["permit", command, "--json"]).exits(0).result();

    assert_eq!(
        ["git push", "cat .env"].map(|it| answer(it)["decision"].clone()),
        ["allow", "deny"]
    );
    let checks = project.gate(&[]).accepted().events("started")[0]["checks"].clone();
    assert_eq!(checks, json!(["sh test.sh", "test -f built"]));
}

#[test]
fn a_bundle_of_format_1_validates_and_reports() {
    let expected = json!({"resolved": 1, "unresolved": 1, "gate_rejected": 1});
    for bundle in ["verified", "pro"].map(|suite| format!("{FIXTURES}/bench-v1/{suite}")) {
        let bench =
            |args: &[&str]| Project::folder().proofmark(&[&["bench", "--json"], args].concat());

        let report = bench(&["validate", &bundle]).exits(0).result()["report"].clone();

        assert_eq!((&report["outcomes"], &report["gate"]["false_rejects"]), (&expected, &json!(1)));
        assert_eq!(report["instances"][0]["dropped"], json!(["a.out"]));
        bench(&["compare", &bundle, &bundle]).exits(0);
    }
}

#[test]
fn an_unfinished_benchmark_run_of_format_1_reports() {
    let project = copy_of("bench-v1/verified");
    // Turn the finished run into an unfinished one: delete the files that did not exist yet while
    // its second instance was running.
    project.sh("cd run; rm -r manifest.json report.json grading instances/shop-3
                cd instances/shop-2/1; rm -r ending.json result.json receipt tree.patch");

    let report = project.proofmark(&["bench", "report", "run", "--json"]).exits(0).result();

    assert_eq!(report["outcomes"], json!({"submitted": 1, "pending": 2}));
}

#[test]
fn pros_word_that_a_patch_resolves_must_agree_with_its_own_tests() {
    let project = copy_of("bench-v1/pro");
    project.replace("run/grading/submitted/output/eval_results.json", "false", "true");

    project.proofmark(&["bench", "report", "run"]).exits(1).says("and also that a test fails");
}

#[test]
fn a_pilot_of_format_1_reports() {
    let project = copy_of("pilot-v1");

    let report = project.proofmark(&["pilot", "report", "run", "--json"]).exits(0).result();

    let successes = ["baseline", "orchestrated"].map(|arm| &report[arm]["successes"]["count"]);
    assert_eq!((json!(successes), report["cells"].as_array().unwrap().len()), (json!([1, 0]), 10));
}

#[test]
fn a_pilot_of_format_1_takes_the_review_that_it_lacks() {
    let project = copy_of("pilot-v1");
    project.remove("run/reviews/5a02a3d9b5.json");
    let pilot = |args: &[&str]| project.proofmark(&[&["pilot", "--json"], args].concat());

    let case = pilot(&["review", "run"]).exits(0).result()["case"].clone();
    pilot(&["review", "run", "5a02a3d9b5", "--reject", "--reviewer", "Tester"]).exits(0);

    assert_eq!(case["label"], "5a02a3d9b5");
    assert_eq!(pilot(&["report", "run"]).exits(0).result()["baseline"]["successes"]["count"], 1);
}
