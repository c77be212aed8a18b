//! Tests `bench capture` and `bench validate` on a run of the EvalScope harness. The real EvalScope
//! produced the fixture.

use serde_json::json;

use crate::harness::{Project, Ran};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/evalscope-v1");

/// Captures a copy of the fixture's run, after the shell command `change` has edited it.
fn captured(change: &str) -> (Project, Ran) {
    let project = Project::folder();
    project.sh(&format!("cp -R '{FIXTURE}' run; cd run; rm manifest.json; {change}"));
    let ran = project.proofmark(&["bench", "--json", "capture", "run", "--out", "bundle"]);
    (project, ran)
}

#[test]
fn a_bundle_of_format_1_validates() {
    let ran = Project::folder().proofmark(&["bench", "--json", "validate", FIXTURE]);

    let result = ran.exits(3).says("EvalScope 1.14.1").says("1 of 2").result();
    assert_eq!(result["evalscope"]["outcomes"], json!({"resolved": 1, "gate_rejected": 1}));
    assert_eq!(result["objections"], json!(["the solver was built from uncommitted changes"]));
}

#[test]
fn a_bundle_holds_no_key_and_binds_the_config() {
    let (project, ran) = captured(
        r#"sed -i 's/"modified": true/"modified": false/' proofmark/attempts/*/visit.json
           sed -i 's/.removed./sk-dummy/; s,http://,&me:sk-dummy@,' proofmark/evalscope.json
           mkdir logs; echo sk-dummy >logs/eval_log.log"#,
    );

    ran.exits(0).says("Publishable");
    assert!(project.read("run/proofmark/evalscope.json").contains("sk-dummy"));
    assert_eq!(project.sh("grep -rl sk-dummy bundle || true"), "");
    project.replace("bundle/proofmark/evalscope.json", "1.14.1", "1.14.2");
    project.proofmark(&["bench", "validate", "bundle"]).exits(1).says("evalscope.json was changed");
}

#[test]
fn a_run_whose_records_disagree_is_not_captured() {
    for (change, problem) in [
        (r#"sed -i 's/"score": 0.5/"score": 1.0/' reports/*/*"#, "score does not follow"),
        (r#"sed -i 's/"prediction": *""/"prediction": "x"/' reviews/*/*"#, "was not accepted"),
        ("sed -i s/gate_rejected/submitted/ proofmark/*/*/result.json", "result does not follow"),
        ("rm proofmark/attempts/*.json", "has no attempt"),
    ] {
        let (project, ran) = captured(change);

        ran.fails(1, problem);
        assert!(!project.has("bundle"));
    }
}
