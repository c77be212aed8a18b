//! Tests `show --format atif`, which exports a run in Harbor's trajectory format.
//! `scripts/harnesses/run` also checks that export with Harbor's own validator.

use serde_json::{Value, json};

use crate::harness::model::{self, Reply};
use crate::harness::team::*;
use crate::harness::{Project, cart};

fn trajectory(project: &Project) -> Value {
    serde_json::from_str(&project.proofmark(&["show", "--format", "ATIF"]).exits(0).stdout).unwrap()
}

/// The value at the JSON `pointer` in each element of the array `items` that has one.
fn each(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().filter_map(|it| it.pointer(pointer).cloned()).collect()
}

#[test]
fn a_solo_runs_steps_are_its_workers_with_a_subagent_inside() {
    let project = cart::project();
    let delegation = Reply::call("task", json!({"prompt": "Fix total()."}));
    let server = model::serve([delegation, model::fix(), Reply::text("Fixed."), model::done()]);
    let run = project.solve(&server, &[]).accepted().run();

    let it = trajectory(&project);

    let (steps, subagent) = (&it["steps"], &it["subagent_trajectories"][0]);
    assert_eq!(
        (&it["session_id"], &it["extra"]["run"]["phase"]),
        (&json!(run), &json!("accepted"))
    );
    assert_eq!(each(steps, "/source"), json!(["system", "user", "agent", "agent", "system"]));
    assert_eq!(each(steps, "/step_id"), json!([1, 2, 3, 4, 5]));
    let (call, result) = (&steps[2]["tool_calls"][0], &steps[2]["observation"]["results"][0]);
    assert_eq!(call["arguments"], json!({"prompt": "Fix total()."}));
    assert_eq!(
        (&result["source_call_id"], &result["content"]),
        (&call["tool_call_id"], &json!("Fixed."))
    );
    assert_eq!(result["subagent_trajectory_ref"][0]["trajectory_id"], subagent["trajectory_id"]);
    assert_eq!(each(&subagent["steps"], "/source"), json!(["system", "user", "agent", "agent"]));
    project.proofmark(&["show", "--format=atif", "--json"]).fails(2, "both need stdout");
    project.proofmark(&["show", "--format=atif", "--patch"]).exits(2);
}

#[test]
fn a_teams_conversations_are_embedded_and_each_has_a_step() {
    let project = cart::project();
    project.team(&Script::team().serve(), &[]).accepted();

    let it = trajectory(&project);

    let parts = &it["subagent_trajectories"];
    let mut roles: Vec<String> = serde_json::from_value(each(parts, "/extra/role")).unwrap();
    roles.sort();
    assert_eq!(roles, ["contract-scout", "scope-scout", "verifier", "worker:cart"]);
    let pointers = "/observation/results/0/subagent_trajectory_ref/0/trajectory_id";
    assert_eq!(each(&it["steps"], pointers), each(parts, "/trajectory_id"));
    assert_eq!(it["steps"][0]["message"], TASK);
}

#[test]
fn of_a_command_only_the_answer_is_known() {
    let project = cart::project();
    project.write(project.home.join("work.sh"), format!("{HALF}\necho Multiplied."));
    let worker = format!("command:sh {}/work.sh", project.home.display());
    project.configure("[sandbox]\nmode = \"off\"");
    project.solve(&model::serve([]), &["--worker", &worker]).accepted();

    let it = trajectory(&project);

    let steps = &it["subagent_trajectories"][0]["steps"];
    assert_eq!(each(steps, "/source"), json!(["agent"]));
    assert_eq!(steps[0]["message"].as_str().unwrap().trim(), "Multiplied.");
}
