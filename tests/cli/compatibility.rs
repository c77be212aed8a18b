//! What earlier releases stored still opens. A fixture is never regenerated.

use serde_json::json;

use crate::harness::Project;

#[test]
fn a_receipt_of_format_1_verifies_and_reruns() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/receipt-v1");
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
fn a_bundle_of_format_1_validates_and_reports() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/bench-v1");
    let expected = json!({"resolved": 1, "unresolved": 1, "gate_rejected": 1});
    for bundle in ["verified", "pro"].map(|suite| format!("{fixture}/{suite}")) {
        let bench =
            |args: &[&str]| Project::folder().proofmark(&[&["bench", "--json"], args].concat());

        let report = bench(&["validate", &bundle]).exits(0).result()["report"].clone();

        assert_eq!((&report["outcomes"], &report["gate"]["false_rejects"]), (&expected, &json!(1)));
        assert_eq!(report["instances"][0]["dropped"], json!(["a.out"]));
        bench(&["compare", &bundle, &bundle]).exits(0);
    }
}

#[test]
fn pros_word_that_a_patch_resolves_must_agree_with_its_own_tests() {
    let project = Project::folder();
    project.sh(concat!("cp -R '", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/bench-v1/pro' run"));
    project.replace("run/grading/submitted/output/eval_results.json", "false", "true");

    project.proofmark(&["bench", "report", "run"]).exits(1).says("and also that a test fails");
}

#[test]
fn a_pilot_of_format_1_reports() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/pilot-v1");

    let report =
        Project::folder().proofmark(&["pilot", "report", fixture, "--json"]).exits(0).result();

    let successes = ["baseline", "orchestrated"].map(|arm| &report[arm]["successes"]["count"]);
    assert_eq!((json!(successes), report["cells"].as_array().unwrap().len()), (json!([1, 0]), 10));
}
