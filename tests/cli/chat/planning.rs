//! Tests the offer to carry out a plan.

use super::AUTO;
use crate::harness::Project;
use crate::harness::model::{Reply, bash, done, serve, told};

#[test]
fn a_plan_can_be_changed_put_off_and_then_carried_out() {
    let plans = ["Plan A.", "Plan B.", "Plan C."].map(Reply::text);
    let (project, server) =
        (Project::new(&[]), serve(plans.into_iter().chain([bash("touch made"), done()])));
    let pane = project.chat(&server, 80, AUTO);

    pane.enter("/plan Mend it").shows("Plan A. ? Carry out this plan?").enter("1. Use less");
    pane.shows("Plan B. ? Carry out this plan?").enter("2").ends_with("> No, keep planning");
    pane.enter("Think again").shows("Plan C. ? Carry out this plan?");
    assert!(!project.has("made"));
    pane.press("Enter").ends_with("Done.").shows("auto · context");

    let said = told(&server, "user");
    assert!(project.has("made") && said.contains(&"1. Use less".into()), "{said:?}");
    assert_eq!(said.last().unwrap(), "Carry out the plan.");
}
