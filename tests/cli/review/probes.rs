//! Tests the `compare` command, and probes that are broken, flaky or never end.

use super::*;

#[test]
fn compare_shows_both_outputs_in_every_isolation() {
    for isolation in ["mount", "copy", "in-place"] {
        let (project, server) = (half_done(), verifier(catching()));
        let before = project.fingerprint();

        let ran = project.review(&server, &["--isolation", isolation]);

        let shown = last_message(&server);
        assert!(shown.contains(&format!("try.sh is {}", name_of(PROBE))), "{shown}");
        assert!(
            shown.contains("It fails on both") && shown.contains("-it gave 2\n+it gave -2"),
            "{shown}"
        );
        assert_eq!(ran.rejected(&[&format!("review: {OBJECTION}")]).faults(), [""; 0]);
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn compare_runs_on_the_patch_and_not_on_the_verifiers_edits() {
    let acts = [run(REST)].into_iter().chain(catching());
    let server = verifier(acts);

    half_done().review(&server, &[]).exits(3);

    assert!(last_message(&server).contains("+it gave -2"));
}

#[test]
fn a_regression_blocks_with_no_quote_and_despite_a_wrong_one() {
    let probe = "python3 -c 'from cart import total; assert total([(2, 0)]) == 2'";
    let objection = json!({"summary": "Zero changed.", "probe": probe, "quote": "Keep zero", "requirement": "R9"});

    let ran = all_done().review(&verifier([objecting(objection)]), &[]);

    assert_eq!(ran.rejected(&["review: Zero changed."]).faults(), [""; 0]);
}

#[test]
fn a_probe_that_is_broken_flaky_or_hangs_blocks_nothing() {
    for (probe, flags, why) in [
        (json!("no-such-program"), &[][..], "It is broken"),
        (json!("sleep 600"), &["--check-timeout", "10s"], "It hangs on both"),
        (json!("grep -q raise cart.py || exit 0; ! mkdir ../once"), &[], "It is flaky"),
        (json!("true"), &[], "passes with the patch"),
        (Value::Null, &[], "It has no probe"),
    ] {
        let project = all_done();
        project.configure("[sandbox]\nmode = 'off'");
        let probe = probe.to_string().replace("../once", &project.beside("once"));
        let probe: Value = serde_json::from_str(&probe).unwrap();
        let objection = json!({"summary": "It is wrong.", "requirement": "R1", "probe": probe});

        let ran = project.review(&verifier([objecting(objection)]), flags);

        let faults = ran.accepted().says("The verifier notes: It is wrong.").faults();
        assert!(faults.len() == 1 && faults[0].contains(why), "{faults:?}");
    }
}

#[test]
fn a_probe_that_hangs_only_with_the_patch_is_a_regression() {
    let probe = "if grep -q raise cart.py; then sleep 600; fi";
    let server = verifier([objecting(json!({"summary": "It hangs.", "probe": probe}))]);

    all_done()
        .review(&server, &["--check-timeout", "10s"])
        .rejected(&["review: It hangs."])
        .says("timed out");
}

#[test]
fn an_example_that_does_not_fail_on_the_old_code_is_noted() {
    let example = "python3 -c 'from cart import total; assert total([(2, 1)]) == 2'";
    let mut answer = with_contract(approval());
    answer["coverage"]
        .as_array_mut()
        .unwrap()
        .push(json!({"requirement": "R1", "probe": example, "example": true}));
    let server = verifier(compare(example).into_iter().chain([say(answer)]));

    all_done().review(&server, &[]).accepted().says("own example does not fail on the old code");

    assert!(last_message(&server).contains("meant to show the task's fault, it does not"));
}

#[test]
fn new_tests_that_do_not_build_on_the_old_code_hide_no_regression_and_prove_no_probe() {
    const COMPILE: &str = "python3 -c 'import test_cart'";
    let regression = "python3 -c 'from cart import total; assert total([(2, 0)]) == 2'";
    let with_new_function = || {
        let project = all_done();
        project.append("cart.py", "\n\ndef count(items):\n    return len(items)\n");
        project.append(
            "test_cart.py",
            "\nfrom cart import count\n\ndef test_count():\n    assert count([]) == 0\n",
        );
        project
    };
    for (probe, flags) in [
        (regression.into(), &["--build", COMPILE][..]),
        (format!("{COMPILE} && {regression}"), &[]),
    ] {
        let server =
            verifier([say(json!({"objections": [{"summary": "Zero changed.", "probe": probe}]}))]);

        Ran::of(with_new_function().reviewing(&server, flags).arg("--json"))
            .rejected(&["review: Zero changed."]);
    }

    let empty = ["R1", "R2"].map(|id| json!({"requirement": id, "probe": "true"}));
    let server = verifier([say(with_contract(json!({"coverage": empty, "objections": []})))]);
    with_new_function()
        .review(&server, &["--build", COMPILE])
        .fails(1, "passes without the change");
}
