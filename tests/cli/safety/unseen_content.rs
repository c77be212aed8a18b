//! Tests that the `write_file` tool overwrites a file only if the model has seen all of its current
//! content.

use serde_json::json;

use crate::harness::model::{Reply, Server, bash, done, edit, read, write};
use crate::harness::{Project, Ran};

const NOTES: &str = "first thought\r\n\r\nsecond thought\r\n";

#[test]
fn a_file_is_replaced_only_once_all_of_it_was_seen() {
    let page =
        |offset| Reply::call("read_file", json!({"path": "notes", "offset": offset, "limit": 1}));
    let replacement = ("write_file", json!({"path": "notes", "content": "new"}));
    for (name, before, is_replaced) in [
        ("unread", vec![], false),
        ("read", vec![read("notes")], true),
        ("printed", vec![bash("cat notes")], true),
        ("one page", vec![page(1)], false),
        ("every page", vec![page(1), page(3)], true),
        ("read and edited", vec![read("notes"), edit("notes", "second", "later")], true),
        ("only edited", vec![edit("notes", "second", "later")], false),
        (
            "read in the same reply",
            vec![Reply::calls("", [("read_file", json!({"path": "notes"})), replacement])],
            true,
        ),
    ] {
        let project = Project::folder();
        project.write("notes", NOTES);

        let (ran, _) = project.run(before.into_iter().chain([write(&[("notes", "new")])]));

        assert_eq!(project.read("notes") == "new", is_replaced, "{name}");
        let is_refused = ran.stdout.contains("Read it with read_file");
        assert_eq!(is_refused, !is_replaced || name.ends_with("reply"), "{name}");
    }
}

#[test]
fn what_the_user_adds_after_the_read_is_not_written_over() {
    let project = Project::folder();
    project.write("notes", NOTES);
    let (path, mut replies) =
        (project.root.join("notes"), vec![done(), write(&[("notes", "new")]), read("notes")]);
    let server = Server::respond(move |_: &_| {
        (replies.len() == 2).then(|| std::fs::write(&path, format!("{NOTES}mine\n")).unwrap());
        replies.pop().unwrap()
    });

    Ran::of(&mut project.with_model(&server.unwrap(), &["run", "Go"])).exits(0);

    assert!(project.read("notes").ends_with("mine\n"));
}
