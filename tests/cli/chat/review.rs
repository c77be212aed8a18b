//! Tests `/review`, and the verifier that ends a `/goal`.

use super::AUTO;
use super::commands::cart_with_a_check;
use crate::harness::team::*;

/// The agent does half of the task, and the rest once it has run the verifier's probe.
fn script(first_message: &str) -> Script {
    let probe = format!("bash \"$PROOFMARK_SCRATCH/{}.sh\"", finding_id("review", OBJECTION));
    let objects = say(with_contract(objection()));
    Script::default()
        .on(first_message, [run(HALF), done(), run(&probe), run(REST), done()])
        .on(VERIFIER, [objects.clone(), objects, say(approval())])
}

#[test]
fn review_takes_the_users_prompt_as_its_task_and_offers_the_repair() {
    let (project, server) = (cart_with_a_check(), script("total() is wrong").serve());
    let pane = project.chat(&server, 100, AUTO);
    pane.paste(TASK).press("Enter").ends_with("Done.");

    pane.enter("/review").shows(&format!("Defect: {OBJECTION}")).shows("repair it, until");
    pane.press("Enter").ends_with("reviewed against the task");

    assert!(asked(&server, VERIFIER)[0].contains("Raise ValueError for a negative quantity."));
    assert!(project.read("cart.py").contains("raise ValueError"));
}

#[test]
fn a_goal_ends_with_a_verifier_whose_probe_the_agent_can_run() {
    let (project, server) = (cart_with_a_check(), script(WORKER).serve());
    let pane = project.chat(&server, 100, AUTO);

    pane.paste(&format!("/goal {TASK}")).press("Enter").ends_with("reviewed against the task");

    let after_probe =
        server.requests().into_iter().filter(|it| it.to_string().contains(WORKER)).nth(3);
    let result = after_probe.unwrap()["messages"].as_array().unwrap().last().unwrap().to_string();
    assert!(result.contains("it gave -2"), "{result}");
    assert!(asked(&server, VERIFIER)[2].contains("Probes of earlier rounds"));
}

#[test]
fn a_verifier_can_run_commands_although_the_session_asks_for_each() {
    let script = Script::default()
        .on("total() is wrong", [run(&format!("{HALF}\n{REST}")), done()])
        .on(VERIFIER, [run("touch made && echo it-ran"), say(with_contract(approval()))]);
    let (project, server) = (cart_with_a_check(), script.serve());
    let pane = project.chat(
        &server,
        100,
        &["--allow", "Bash(sed:*)", "--allow", "Bash(printf:*)", "--allow", "Edit"],
    );
    pane.paste(TASK).press("Enter").ends_with("Done.");

    pane.enter("/review").ends_with("reviewed against the task");

    assert!(asked(&server, VERIFIER)[1].contains(r"it-ran\n") && !project.has("made"));
}
