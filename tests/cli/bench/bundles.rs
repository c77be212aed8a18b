//! `bench capture` and `bench validate`: any change to the files behind a score is detected.

use serde_json::json;

use super::*;

/// Captures a graded run after `change` has edited its plan. The binary is marked as built from a
/// clean commit, so that the tests also pass in a modified checkout.
fn captured(change: impl FnOnce(&mut Value)) -> (Bench, Ran) {
    let bench = Bench::copy_of_graded();
    bench.edit("solve/run.json", |plan| {
        ["solver", "harness"].iter().for_each(|program| plan[program]["modified"] = false.into());
        change(plan);
    });
    let ran = bench.bench("capture solve --out bundle");
    (bench, ran)
}

impl Bench {
    /// Updates the hashes in the manifest to match the edited files, as a forger would.
    fn rehash(&self) {
        let sums =
            self.sh("cd bundle; find . -type f ! -path ./manifest.json -exec sha256sum {} +");
        let subject = |line: &str| json!({"name": line[68..], "digest": {"sha256": line[..64]}});
        self.edit("bundle/manifest.json", |it| it["subject"] = sums.lines().map(subject).collect());
    }

    fn grader_file(&self, id: &str, file: &str) -> String {
        self.sh(&format!("ls bundle/grading/submitted/logs/*/*/*/{id}/{file}")).trim().into()
    }
}

#[test]
fn a_bundle_validates_anywhere_and_holds_no_key() {
    let (bench, ran) = captured(|_| ());
    ran.exits(0).says("Publishable");
    assert_eq!(bench.files_with(".", KEY), [] as [PathBuf; 0]);
    bench.sh("mkdir far; mv bundle far/away; rm -r solve data.jsonl");

    let validated = bench.bench("validate far/away");

    assert_eq!(validated.exits(0).result(), ran.result());
    assert_eq!(
        validated.says("dataset      data.jsonl, of size 4").result()["report"]["resolved"]["count"],
        2
    );
    let plan = bench.json("far/away/run.json");
    assert_eq!(plan["grader"], json!({"name": "swebench", "version": "5.0.2", "modified": false}));
    assert_eq!(
        bench.json("far/away/instances/fix/1/setting.json")["versions"]["system"],
        "Stand-in"
    );
    bench.bench("report far/away").exits(0).says("2 of 4");
    bench.bench("grade far/away").fails(2, "is a bundle");
}

#[test]
fn a_change_to_any_file_is_found() {
    let (bench, _) = captured(|_| ());
    let files = bench.files("bundle");
    let names = files
        .iter()
        .map(|it| it.strip_prefix(bench.root.join("bundle")).unwrap().to_str().unwrap());
    let names: Vec<_> = names.filter(|name| *name != "manifest.json").collect();
    let attempt = [
        "order.json",
        "images.json",
        "setting.json",
        "tape.jsonl",
        "events.jsonl",
        "tree.patch",
        "receipt/verdict.json",
    ];
    let grader_file = bench.grader_file("fix", "report.json").replace("bundle/", "");
    let bound =
        ["run.json", "dataset.jsonl", "grading/grader.json", &grader_file].map(String::from);
    for name in attempt.map(|file| format!("instances/fix/1/{file}")).iter().chain(&bound) {
        assert!(names.contains(&&**name), "{name} is not in {names:?}");
    }

    names.iter().for_each(|name| bench.append(&format!("bundle/{name}"), " "));
    let changed = bench.bench("validate bundle");
    bench.sh("rm -r bundle/instances/wrong; echo >bundle/extra");

    let damage = changed.exits(1).says("Damaged").result()["damage"].as_array().cloned().unwrap();
    assert!(
        names.iter().all(|name| damage.contains(&json!(format!("{name} was changed")))),
        "{damage:?}"
    );
    assert_eq!(changed.result()["publishable"], false);
    let ran = bench.bench("validate bundle");
    ran.exits(1).says("instances/wrong/1/result.json is missing").says("extra was added");
}

#[test]
fn an_edited_record_is_detected_even_with_updated_hashes() {
    let (bench, _) = captured(|_| ());
    bench.sh("cp -R bundle whole");
    let (report, graded) =
        (bench.grader_file("wrong", "report.json"), bench.grader_file("fix", "patch.diff"));
    let (report, graded) = (report.replace("bundle/", ""), graded.replace("bundle/", ""));
    let (score, result) = ("the stated score does not follow", "its result does not follow");
    for (forgery, damage) in [
        (format!("sed -i 's/\"resolved\": false/\"resolved\": true/' {report}"), "says resolved, and also that a test fails"),
        ("sed -i 's/\"resolved\":2/\"resolved\":3/; s/\"resolved\": 2/\"resolved\": 3/' manifest.json".into(), score),
        ("sed -i 's/\"count\": 2/\"count\": 3/' report.json".into(), score),
        ("sed -i 's/\"cost_per_solve\": 0/\"cost_per_solve\": 1/' report.json".into(), score),
        ("rm -r instances/wrong".into(), "the grader was given other patches or tests"),
        ("sed -i s/twos/none/ grading/submitted/dataset.json".into(), "the grader was given other"),
        ("cp -R instances/fix/1 instances/fix/2; rm instances/fix/1/result.json".into(), "its result was removed"),
        (format!("echo >>{graded}"), "the official report of fix is of another patch"),
        ("sed -i 's/twos/none/' dataset.jsonl".into(), "the dataset is not the one"),
        ("sed -i 's/\"wrong\"/\"fix\"/' run.json".into(), "not those of the selection"),
        ("echo '+more' >>instances/stray/1/tree.patch".into(), result),
        ("sed -i 's/core; /other/' instances/stray/1/*.json".into(), result),
        ("sed -i s/gate_rejected/submitted/ instances/unproved/1/result.json".into(), result),
        ("cp instances/stray/1/receipt/verdict.json instances/fix/1/receipt".into(), result),
        ("sed -i 1d instances/fix/1/tape.jsonl".into(), result),
        (": >instances/fix/1/events.jsonl".into(), result),
        ("cp -R instances/fix/1 instances/fix/2".into(), "it had a result, and was run again"),
        ("sed -i 's/multiply/use a star/' instances/fix/1/order.json".into(), "another task or config"),
        ("sed -i 's/max-steps=500/max-steps=5/' run.json".into(), "another task or config"),
        ("sed -i s/shop:latest/shop:helped/ instances/fix/1/images.json".into(), "another image"),
        ("sed -i 's/\"routes\": ./&\"eth0\",/; s/,]/]/' instances/fix/1/setting.json".into(), "a route out"),
        ("sed -i 's/proofmark 0/proofmark 9/' instances/fix/1/setting.json".into(), "another release"),
    ] {
        bench.sh(&format!("rm -r bundle; cp -R whole bundle; cd bundle; {forgery}"));
        bench.rehash();

        let ran = bench.bench("validate bundle");

        assert!(ran.code == Some(1) && ran.stdout.contains(damage), "{forgery}: {ran}");
    }
}

#[test]
fn a_whole_bundle_is_publishable_only_from_clean_programs() {
    for (pointer, value, objection) in [
        ("/solver/modified", json!(true), "the solver was built from uncommitted changes"),
        ("/harness/modified", json!(true), "the harness was built from uncommitted changes"),
        ("/grader/version", json!("5.0.1"), "another grader graded it than it began with"),
        ("/grader", json!(null), "no grader was recorded when the run began"),
        (
            "/selection",
            json!({"named": ["fix", "stray", "unproved", "wrong"]}),
            "its instances were picked by name",
        ),
        ("/replay_of", json!("earlier"), "it is a replay, in which no model was asked"),
    ] {
        let (_, ran) = captured(|plan| *plan.pointer_mut(pointer).unwrap() = value);

        assert_eq!(ran.exits(3).says("not publishable").result()["objections"], json!([objection]));
    }
}

#[test]
fn a_folder_that_holds_something_else_is_left_alone() {
    let (bench, _) = captured(|_| ());

    bench.bench("capture solve --out bundle").fails(2, "is in use for something else");
    bench.bench("validate solve").fails(2, "is not a bundle");
    bench.bench("report .").fails(2, "holds no benchmark run");
    bench.run(&model_running(&[]), "--out .").fails(2, "is in use for something else");
    bench.bench("validate bundle").exits(0);
}
