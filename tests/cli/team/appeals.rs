//! Tests the findings that a fresh verifier rules on, such as a changed test expectation or a
//! worker's appeal. This also happens without `--team`.

use serde_json::json;

use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

const DISCOUNT_TASK: &str = "Take 20 off from 100 up, and no longer 10.";
const OLD_TEST: &str = "test_cart.py::test_discount";
const CHANGE: &str = "sed -i 's/- 10/- 20/' cart.py";

/// Runs `solve` on `task` without `--team`, with a model that follows `script`.
fn solo(project: &Project, script: Script, task: &str) -> Ran {
    Ran::of(
        &mut project
            .with_model(&script.serve(), &["solve", task, "--json", "--check", cart::CHECK]),
    )
}

/// A worker's answer that appeals against the finding with this id.
fn appeal(finding: &str) -> Act {
    say(json!({"appeals": [{"finding": finding, "argument": "The task says so."}]}))
}

#[test]
fn a_changed_expectation_needs_a_ruling_that_quotes_the_task() {
    let id = finding_id("expectation_changed", OLD_TEST);
    let work = Script::default()
        .on(WORKER, [run(&format!("{CHANGE}; sed -i s/90/80/ test_cart.py")), done()]);
    let lenient = [None, Some("Change any test"), Some("no longer 10")]
        .map(|quote| ruling(&id, false, quote));

    let passed = solo(&cart::project(), work.clone().on(HEARING, lenient), DISCOUNT_TASK);
    let stood = solo(&cart::project(), work.on(HEARING, [ruling(&id, true, None)]), DISCOUNT_TASK);

    assert_eq!(passed.accepted().faults().len(), 2);
    assert_eq!(
        passed.says("judged").finding("expectation_changed")["ruling"]["quote"],
        "no longer 10"
    );
    stood.rejected(&[&format!("expectation_changed: {OLD_TEST}")]);
}

#[test]
fn a_dropped_test_can_be_appealed_and_the_ruling_is_stale_once_the_tree_changes() {
    let id = finding_id("test_weakened", OLD_TEST);
    let drop_it = format!(
        "{CHANGE}; sed -i 's/test_discount/test_twenty/; s/90/80/' test_cart.py; touch debug.log"
    );
    let drop_it =
        format!("{drop_it}; sed -i '/def test_twenty/,$s/100) == 80/200) == 180/' test_cart.py");
    let work = [run(&drop_it), done(), appeal(&id), run("rm debug.log; echo >>cart.py"), done()];
    let script =
        Script::default().on(WORKER, work).on(HEARING, [ruling(&id, false, Some("no longer 10"))]);

    let ran = solo(&cart::project(), script, DISCOUNT_TASK);

    assert_eq!(ran.rounds()[0], json!([format!("test_weakened: {OLD_TEST}")]));
    assert_eq!(ran.accepted().finding("test_weakened")["ruling"]["tree"], ran.result()["tree"]);
}

#[test]
fn a_refactoring_can_appeal_the_want_of_proof() {
    let project = cart::project();
    project.append("cart.py", "# Tidy.\n");
    let id =
        project.gate(&["--check", cart::CHECK, "--proof", "required"]).finding("no_proof")["id"]
            .clone();
    project.git(&["checkout", "."]);
    let id = id.as_str().unwrap();
    let work = [run("sed -i s/price/cost/g cart.py"), done(), appeal(id)];
    let script =
        Script::default().on(WORKER, work).on(HEARING, [ruling(id, false, Some("Rename price"))]);

    solo(&project, script, "Rename price to cost.").proved_by(&[]);
}

#[test]
fn a_regression_cannot_be_appealed() {
    let id = finding_id("regression", OLD_TEST);
    let work = [run(&format!("{HALF}\n{CHANGE}")), done(), appeal(&id)];
    let script =
        Script::default().on(WORKER, work).on(HEARING, [ruling(&id, false, Some("no longer 10"))]);

    let ran = solo(&cart::project(), script, DISCOUNT_TASK);

    assert!(ran.rejected(&[&format!("regression: {OLD_TEST}")]).events("ruled").is_empty());
}

#[test]
fn a_verifiers_finding_can_be_disputed_once() {
    let id = finding_id("review", "It adds.");
    let mut mistaken = approval();
    mistaken["objections"] = json!([{"summary": "It adds.", "quote": "Multiply each price"}]);
    let again = say(json!({"appeals": [{"finding": id, "argument": "Look again."}]}));
    let work = [run(&format!("{HALF}\n{REST}")), done(), appeal(&id), again];
    let script = Script::team().on(WORKER, work).on(VERIFIER, [say(mistaken)]);
    let upheld =
        script.clone().on(HEARING, [ruling(&id, true, None), ruling(&id, false, None)]).serve();

    let overturned =
        cart::project().team(&script.on(HEARING, [ruling(&id, false, None)]).serve(), &[]);
    cart::project().team(&upheld, &[]).rejected(&["review: It adds."]);

    assert_eq!(overturned.accepted().finding("review")["ruling"]["stands"], false);
    assert_eq!(asked(&upheld, HEARING).len(), 1);
}

#[test]
fn an_appeal_against_no_finding_goes_back() {
    let script = Script::default().on(WORKER, [run(HALF), appeal("no_proof-00000000"), done()]);

    let ran = solo(&cart::project(), script, cart::TASK);

    assert_eq!(
        ran.accepted().faults(),
        ["You were sent no finding with the id `no_proof-00000000`."]
    );
}
