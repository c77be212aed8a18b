//! Tests the interactive agent's input line: editing, pasting, history, completion, and typing
//! during a turn.

use super::{AUTO, WAIT};
use crate::harness::Project;
use crate::harness::model::{Reply, assert_prefix_holds, bash, done, serve, told};

#[test]
fn lines_can_be_continued_pasted_and_edited() {
    let (project, server) = (Project::folder(), serve([done()]));
    let pane = project.chat(&server, 60, &[]);

    pane.enter("one\\").types("two").press("M-Enter").types("three junk").press("C-w").press("C-j");
    pane.paste("four\n\tfive\n/six").press("Up").press("Home").types("!").press("Enter");

    pane.ends_with("Done.");
    assert_eq!(told(&server, "user"), ["one\ntwo\nthree \nfour\n!\tfive\n/six"]);
}

#[test]
fn wide_characters_take_two_columns_and_are_edited_whole() {
    let (project, server) = (Project::folder(), serve([done()]));
    let pane = project.chat(&server, 60, &[]);
    let cursor_at = |column: &str| pane.until(column, |_| pane.variable("cursor_x") == column);

    pane.types("日本語e\u{301}");
    cursor_at("9").press("BSpace").press("Left");
    cursor_at("6").types(&"字".repeat(27));
    cursor_at("4").shows("字語").press("Enter").ends_with("Done.");

    assert_eq!(told(&server, "user"), [format!("日本{}語", "字".repeat(27))]);
}

#[test]
fn history_outlasts_the_process_and_keeps_the_draft() {
    let (project, server) = (Project::folder(), serve([done(), Reply::text("Again.")]));
    project
        .chat(&server, 80, &[])
        .enter("first\\")
        .enter("thing")
        .ends_with("Done.")
        .press("C-d")
        .exits(0);
    let pane = project.chat(&server, 80, &[]);

    pane.types("draft").press("Up").shows("> first thing").press("Down").shows("> draft");
    pane.press("Up").press("Enter").ends_with("Again.");

    assert_eq!(told(&server, "user"), ["first\nthing"]);
}

#[test]
fn files_and_commands_are_completed() {
    let files = [
        (".gitignore", "build/\n"),
        ("src/Cart.py", ""),
        ("docs/my cart.md", ""),
        ("build/cart.o", ""),
    ];
    let (project, server) = (Project::new(&files), serve([done()]));
    let pane = project.chat(&server, 80, &[]);

    let menu = pane.types("See @car").shows("› @src/Cart.py @\"docs/my cart.md\"").text();
    assert!(!menu.contains("cart.o"), "{menu}");
    pane.press("Tab")
        .types("and @car")
        .press("Down")
        .press("Enter")
        .press("Enter")
        .ends_with("Done.");
    pane.types("/cos").shows("› /cost").press("Tab").press("Enter").shows("from the cache");

    assert_eq!(told(&server, "user"), ["See @src/Cart.py and @\"docs/my cart.md\""]);
}

#[test]
fn what_is_sent_during_a_turn_steers_it_and_a_command_waits() {
    let (project, server) = (Project::folder(), serve([bash(WAIT), done()]));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("Go").shows("touch waiting").enter("Use tabs").enter("/cost").shows("next: /cost");
    project.write("go", "");

    pane.shows("> Use tabs Done. All tests pass. > /cost input");
    assert_eq!(
        (told(&server, "user"), server.requests().len()),
        (vec!["Go".into(), "Use tabs".into()], 2)
    );
    assert_prefix_holds(&server);
}
