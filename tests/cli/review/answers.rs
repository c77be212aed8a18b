//! Tests that a verifier's small mistakes cost no turn, and its others only part of one.

use super::*;

#[test]
fn a_quote_may_lack_markdown_marks_and_a_test_id_its_parameters() {
    let project = all_done();
    let cases = "import pytest\n@pytest.mark.parametrize('n', [2, 3])\ndef test_many(n):\n    assert total([(2, n)]) == 2 * n\n";
    project.append("test_cart.py", cases);
    let mut answer = with_contract(approval());
    answer["coverage"][0]["test"] = json!("test_cart.py::test_many");
    let task = TASK.replace("ValueError", "`ValueError`").replace("each", "**each**");

    let ran =
        Ran::of(&mut project.reviewing(&verifier([say(answer)]), &["--json", "--task", &task]));

    assert_eq!((ran.accepted().faults(), ran.ledger()), (vec![], vec!["measured".into(); 2]));
    ran.says("test_many[2]` goes from red to green");
}

#[test]
fn only_the_faulty_parts_are_asked_for_again_with_the_nearest_match() {
    let mut first = with_contract(approval());
    first["requirements"][1]["quote"] = json!("Raise TypeError for a negative quantity");
    first["coverage"][0]["test"] = json!("test_cart.py::test_quantities");
    first["objections"] = json!([{"sumary": "A slip."}]);
    let second = json!({"requirements": [contract()["requirements"][1]], "coverage": [approval()["coverage"][0]], "objections": []});
    let server = verifier([say(first), say(second)]);

    let ran = all_done().review(&server, &[]);

    let asked = last_message(&server);
    for part in [
        r#"Its nearest words are "Raise ValueError for a negative quantity.""#,
        "The nearest is `test_cart.py::test_quantity`",
        "Entry 1 of `objections` does not fit the schema",
        "only the entries which you correct or add",
    ] {
        assert!(asked.contains(part), "no {part} in {asked}");
    }
    assert_eq!(ran.accepted().ledger(), ["measured", "measured"]);
    assert_eq!(ran.events("probe_finished").len(), 2, "the kept probe ran once on each tree");
}

#[test]
fn a_valid_objection_is_kept_while_another_part_is_mended() {
    let mut acts = catching();
    let Some(Act::Say(answer)) = acts.pop() else { unreachable!() };
    acts.push(say(answer.replace("test_quantity", "test_other")));
    acts.push(say(json!({"coverage": [approval()["coverage"][0]]})));

    half_done().review(&verifier(acts), &[]).rejected(&[&format!("review: {OBJECTION}")]);
}

const REGRESSION: &str = "python3 -c 'from cart import total; assert total([(2, 0)]) == 2'";

#[test]
fn a_refused_objection_is_withdrawn_only_in_so_many_words() {
    let faulty = objecting(json!({"summary": "Zero changed.", "probe": "probe-000000"}));

    let silent = all_done()
        .review(&verifier([faulty.clone(), say("I stand by it: total({}) is wrong.")]), &[]);
    let withdrawn = all_done().review(&verifier([faulty, say(json!({"objections": []}))]), &[]);

    silent.fails(1, "Give `objections` again");
    withdrawn.accepted().says("It withdrew this objection: Zero changed.");
}

#[test]
fn a_defect_outlasts_an_extra_key_and_a_faulty_twin() {
    let mut answer = with_contract(approval());
    answer["objections"] = json!([
        {"summary": "Zero changed.", "probe": REGRESSION, "severity": "high"},
        {"summary": "Zero changed.", "probe": "true"},
    ]);
    let server = verifier([say(answer), say(json!({"objections": []}))]);

    all_done().review(&server, &[]).rejected(&["review: Zero changed."]);
}
