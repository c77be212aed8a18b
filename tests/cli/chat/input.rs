//! Tests the user's own commands, the search of the history, long pastes and images.

use super::{AUTO, WAIT};
use crate::harness::Project;
use crate::harness::model::{PNG, PNG_IN_BASE64, Reply, bash, done, serve, told};

#[test]
fn the_users_own_command_runs_unasked_and_the_model_sees_its_output() {
    let (project, server) = (Project::new(&[]), serve([done()]));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("!seq 9; touch made; false").ends_with("│ 4 │ 5 │ 6 │ 7 │ 8 │ 9 │ [exit 1]");
    assert!(project.has("made") && server.requests().is_empty());
    pane.enter("/undo").ends_with("Undid").enter("!").shows("no command after");
    pane.enter("Why?").ends_with("Done.");

    assert!(
        told(&server, "user")[0].contains("$ seq 9; touch made; false\n1\n2\n")
            && !project.has("made")
    );
}

#[test]
fn a_command_that_is_typed_during_a_turn_waits_for_its_end() {
    let (project, server) = (Project::folder(), serve([bash(WAIT), done()]));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("Go").shows("touch waiting").enter("!echo $((6 * 7))").shows("next: !echo");
    project.write("go", "");

    pane.ends_with("│ 42");
    assert_eq!(told(&server, "user"), ["Go"]);
}

#[test]
fn ctrl_r_searches_the_history() {
    let server = serve(["One.", "Two.", "Three.", "Four."].map(Reply::text));
    let project = Project::folder();
    let pane = project.chat(&server, 80, &[]);
    pane.enter("Fix the Cart")
        .ends_with("One.")
        .enter("Test the cart")
        .ends_with("Two.")
        .enter("Other")
        .ends_with("Three.");

    pane.types("draft")
        .press("C-r")
        .types("zz")
        .shows("Nothing matches")
        .press("Escape")
        .shows("> draft");
    pane.press("C-r").types("cart").shows("› Test the cart").press("C-r").shows("› Fix the Cart");
    pane.press("Enter").enter(" again").ends_with("Four.");

    assert_eq!(told(&server, "user")[3], "Fix the Cart again");
}

#[test]
fn a_long_paste_folds_to_one_line_and_is_sent_whole() {
    let (project, server) = (Project::folder(), serve([done()]));
    let (pane, log) = (project.chat(&server, 80, &[]), "a line of the log\n".repeat(50));

    pane.types("Why ")
        .paste("wrong\n".repeat(9).as_str())
        .shows("> Why [Paste 1: 9 lines]")
        .press("Left")
        .press("Right")
        .press("C-w");
    let text =
        pane.paste(&log).shows("> Why [Paste 2: 50 lines]").enter("?").ends_with("Done.").text();

    assert!(text.contains("> Why [Paste 2: 50 lines]?") && !text.contains("of the log"), "{text}");
    assert_eq!(told(&server, "user"), [format!("Why {log}?")]);
}

#[test]
fn a_pasted_log_neither_runs_a_command_nor_sends_an_image() {
    let (project, server) = (Project::folder(), serve([done()]));
    project.write("shot.png", PNG);
    let (pane, log) = (project.chat(&server, 80, &[]), "!touch ran\nerror in shot.png");

    pane.paste(log).shows("> [Paste 1: 2 lines]").press("Enter").ends_with("Done.");

    assert!(told(&server, "user") == [log] && !project.has("ran"));
}

#[test]
fn an_image_is_sent_if_the_user_names_it_and_not_if_a_projects_command_does() {
    let (project, server) = (Project::new(&[]), serve([Reply::text("None."), done()]));
    let outside = project.beside("private.png");
    ["shot.png", &outside].iter().for_each(|it| project.write(it, PNG));
    project.write(".claude/commands/look.md", format!("Look at @{outside}"));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("/look").ends_with("None.");
    pane.types("See @sho")
        .shows("› @shot.png")
        .press("Tab")
        .press("Enter")
        .ends_with("image shot.png Done.");

    let images =
        server.requests().into_iter().map(|it| it.to_string().matches(PNG_IN_BASE64).count());
    assert_eq!(Vec::from_iter(images), [0, 1]);
}
