//! Tests what the terminal shows while a command runs or the model reasons.

use super::{AUTO, WAIT};
use crate::harness::Project;
use crate::harness::model::{bash, done, serve, told};

#[test]
fn output_shows_while_a_command_runs_and_esc_keeps_it_for_the_user_and_the_model() {
    let (project, server) =
        (Project::folder(), serve([bash(&format!("seq 101 120; {WAIT}")), done()]));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("Go").shows("│ … 15 earlier lines │ 116 │ 117 │ 118 │ 119 │ 120");
    let text = pane.press("Escape").ends_with("Interrupted.").shows("│ 120 │ [interrupted]").text();

    assert!(text.contains("│ 101") && !text.contains("earlier lines"), "{text}");
    pane.enter("So?").ends_with("Done.");
    assert!(told(&server, "tool")[0].ends_with("119\n120\n[interrupted]"));
}

#[test]
fn reasoning_is_shown_on_demand() {
    let server = serve(["Unseen.", "First this.\nThen that."].map(|it| done().after_reasoning(it)));
    let project = Project::folder();
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").ends_with("Done.").enter("/reasoning").ends_with("Reasoning is shown");
    let text = pane.enter("Again").ends_with("┊ First this. ┊ Then that. Done.").text();

    assert!(!text.contains("Unseen."));
}
