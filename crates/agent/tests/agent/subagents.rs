//! `task` hands a job to another agent.

use proofmark_agent::permissions::PermissionMode;
use proofmark_agent::{Error, Limit, TurnOutcome};
use proofmark_model::scripted::Reply;
use serde_json::json;

use crate::project::{Project, bash, finished, messages};

fn task(prompt: &str) -> Reply {
    Reply::call("task", json!({"prompt": prompt}))
}

#[test]
fn a_subagent_starts_afresh_and_only_its_answer_comes_back() {
    let script = vec![task("Count."), bash("echo 7"), Reply::text("Seven."), Reply::text("Done.")];
    let run = Project::new().run(script);

    let [parent, child] = [0, 1].map(|index| &run.requests[index]);
    assert_eq!((&parent["tools"], &messages(parent)[0]), (&child["tools"], &messages(child)[0]));
    assert_eq!(messages(child).len(), 2);
    assert!(messages(child)[1]["content"].as_str().unwrap().ends_with("\nCount."));
    assert_eq!(run.results(), [Ok("Seven.".into())]);
    assert_eq!(messages(&run.requests[3]).len(), 4);
    let marked =
        json!({"type": "subagent", "id": "call_1_0", "event": {"type": "request", "step": 2}});
    assert!(run.events.iter().any(|event| json!(event) == marked));
    assert_eq!(run.outcome.unwrap(), finished("Done."));
}

#[test]
fn a_subagent_that_calls_task_is_corrected() {
    let script = vec![task("Outer."), task("Inner."), Reply::text("Did it."), Reply::text("Done.")];
    let run = Project::new().run(script);

    let output = messages(&run.requests[2])[3]["content"].as_str().unwrap();
    assert!(output.contains("cannot start another. Do this part yourself"), "{output}");
    assert!(run.requests.iter().all(|request| request["tools"] == run.requests[0]["tools"]));
}

#[test]
fn a_subagent_spends_the_same_budget() {
    let mut project = Project::new();
    project.limits.max_steps = Some(3);
    let run = project.run(vec![task("Work."), bash("true"), bash("true"), bash("true")]);

    assert!(run.results().remove(0).unwrap_err().starts_with("The step limit stopped"));
    assert_eq!((run.outcome.unwrap(), run.requests.len()), (TurnOutcome::Limit(Limit::Steps), 3));
}

#[test]
fn a_providers_error_in_a_subagent_ends_the_work() {
    let run = Project::new().run(vec![task("Work."), Reply::error(401, "who?")]);
    assert!(matches!(run.outcome, Err(Error::Model(_))));
}

#[test]
fn a_subagent_has_the_same_permissions_and_its_refusals_count() {
    let mut project = Project::new();
    project.settings.permissions.policy.mode = PermissionMode::ReadOnly;
    project.run(vec![task("Write."), bash("touch ran"), Reply::text("No."), Reply::text("Done.")]);

    assert!(!project.path("ran").exists());
    assert_eq!(json!(project.settings.permissions.refusals()), json!({"mode": 1}));
}
