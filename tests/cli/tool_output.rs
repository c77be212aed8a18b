//! Tests what the model reads of a command's output, and of a call that it keeps repeating.

use serde_json::json;

use crate::harness::Project;
use crate::harness::model::{Reply, bash, told};

#[test]
fn colours_are_removed_and_cannot_hide_a_secret() {
    let mut project = Project::folder();
    project.set_env("SHOP_TOKEN", "5f3a9c01d2e4");
    project.write("log", "\x1b[31mred\x1b[0m 5f3a\x1b[1m9c01d2e4\n");

    let (_, server) = project.run([bash("cat log")]);

    assert_eq!(told(&server, "tool"), ["red [redacted SHOP_TOKEN]\n[exit 0]"]);
}

#[test]
fn a_long_output_is_in_a_file_that_the_model_can_read() {
    let project = Project::folder();
    let server = project
        .run([
            bash("seq 100000"),
            bash("seq 100000 | cmp - $PROOFMARK_SCRATCH/output-1.txt"),
            Reply::call("bash", json!({"command": "seq 50000", "background": true})),
            Reply::call("background", json!({"id": 3, "wait": 60})),
            Reply::call(
                "grep",
                json!({"pattern": "^25000$", "path": "$PROOFMARK_SCRATCH/output-2.txt"}),
            ),
        ])
        .1;

    let results = told(&server, "tool");
    assert!(
        results[0]
            .contains("left out …]\n[The whole output is in $PROOFMARK_SCRATCH/output-1.txt]\n")
    );
    assert!(results[0].len() < 32_000 && results[3].len() < 33_000);
    assert!(results[1] == "[exit 0]" && results[4].ends_with(":25000:25000"), "{}", results[4]);
}

#[test]
fn a_repeated_call_is_remarked_on_and_never_refused() {
    let project = Project::folder();

    let (_, server) = project.run(vec![bash("echo >>count"); 60].into_iter().chain([bash("true")]));

    let results = told(&server, "tool");
    assert_eq!([&results[2], &results[60]], ["[exit 0]"; 2]);
    assert!(results[3].contains("4 times in a row") && results[59].contains("60 times in a row"));
    assert_eq!(project.read("count").len(), 60);
}

#[test]
fn an_edit_can_replace_every_occurrence() {
    let project = Project::new(&[("a", "x = 1\r\ny = 2\r\nx = 1\r\n")]);
    let edit = |all| {
        Reply::call(
            "edit_file",
            json!({"path": "a", "old": "x = 1\n", "new": "x = 3\nz\n", "replace_all": all}),
        )
    };

    let (_, server) = project.run([edit(false), edit(true)]);

    let results = told(&server, "tool");
    assert!(
        results[0].contains("set `replace_all`") && results[1] == "Edited a in 2 places.",
        "{results:?}"
    );
    assert_eq!(project.read("a"), "x = 3\r\nz\r\ny = 2\r\nx = 3\r\nz\r\n");
}
