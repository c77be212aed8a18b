//! The script of the team demo: a worker passes its own tests, but does only half of the task.

use proofmark_model::scripted::Reply;
use serde_json::{Value, json};

use super::{answer, edit, run_tests};

pub const TASK: &str = "Shipping should be free from 50 up. An empty order must cost nothing.";

const PROBE: &str = r#". ./shipping.sh; echo "it costs $(shipping 0)"; [ "$(shipping 0)" = 0 ]"#;

/// Replies by role, which is recognized by the start of its brief. One list of replies would not
/// do, because the scouts run in parallel.
pub fn script() -> impl FnMut(&Value) -> Reply + Send {
    let mut parts = [
        ("You are the contract scout", vec![contract()]),
        ("You are the scope scout", vec![assignments()]),
        ("Carry out the task", work()),
        ("You are the behaviour verifier", verifier_replies()),
    ];
    move |request| {
        let brief = request["messages"][1]["content"].as_str().unwrap_or_default();
        match parts.iter_mut().find(|(start, left)| brief.starts_with(start) && !left.is_empty()) {
            Some((_, left)) => left.remove(0),
            None => Reply::error(400, "the script has no more replies"),
        }
    }
}

fn contract() -> Reply {
    let requirement = |id, statement, quote| json!({"id": id, "kind": "behaviour", "statement": statement, "quote": quote});
    let requirements = [
        requirement("R1", "An order of 50 ships free.", "free from 50 up"),
        requirement("R2", "An order of 0 ships free.", "An empty order must cost nothing"),
    ];
    answer(
        "The task asks for two things.",
        json!({"changes_behaviour": true, "requirements": requirements}),
    )
}

fn assignments() -> Reply {
    let all = json!({"name": "shop", "goal": "Do the whole task.", "paths": ["."]});
    answer("One worker is enough.", json!({"assignments": [all]}))
}

fn work() -> Vec<Reply> {
    let add_test = |test: &str| edit("test.sh", "expect 80 0\n", &format!("expect 80 0\n{test}\n"));
    vec![
        Reply::calls(
            "I will include 50, and test it.",
            [edit("shipping.sh", "-gt 50", "-ge 50"), add_test("expect 50 0"), run_tests()],
        ),
        Reply::text("Done. All tests pass."),
        Reply::calls(
            "I missed the empty order.",
            [
                edit("shipping.sh", "-ge 50 ]", r#"-ge 50 ] || [ "$1" -eq 0 ]"#),
                add_test("expect 0 0"),
                run_tests(),
            ],
        ),
        Reply::text("Empty orders now ship free too."),
    ]
}

fn verifier_replies() -> Vec<Reply> {
    let tested = json!({"requirement": "R1", "test": "sh test.sh"});
    let objection = json!({"summary": "An empty order still pays for shipping.", "requirement": "R2", "probe": PROBE});
    let objects = json!({"coverage": [tested], "objections": [objection]});
    let covers =
        json!({"coverage": [tested, {"requirement": "R2", "probe": PROBE}], "objections": []});
    vec![
        answer("Nothing in the diff deals with an empty order.", objects.clone()),
        answer("That output is the defect, so the objection stays.", objects),
        answer("Both requirements are met.", covers),
    ]
}
