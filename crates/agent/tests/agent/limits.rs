//! Each limit ends the work with an outcome, not an error.

use std::sync::mpsc::channel;
use std::time::Duration;

use proofmark_agent::{Agent, AgentSettings, Budget, Limit, Limits, TurnOutcome};
use proofmark_exec::Cancel;
use proofmark_model::Price;
use proofmark_model::scripted::{Reply, Server};
use serde_json::json;

use crate::project::{Project, bash, chunk, finished};

const DOLLAR_A_TOKEN: Price =
    Price { input: 1e6, cached_input: None, cache_write: None, output: 1e6 };

#[test]
fn agents_share_the_steps_of_one_budget() {
    let project = Project::new();
    let server = Server::start(vec![Reply::text("Done."), bash("touch ran")]).unwrap();
    let client = project.client(&server);
    let budget = Budget::new(Limits { max_steps: Some(2), ..Limits::default() });
    let work = || {
        let mut agent = Agent::new(&client, &budget, AgentSettings::default());
        agent.send("Work.", &project.sandbox, &Cancel::default(), &drop).unwrap()
    };
    assert_eq!(work(), finished("Done."));
    assert_eq!(work(), TurnOutcome::Limit(Limit::Steps));
    assert_eq!(server.requests().len(), 2);
    assert!(project.path("ran").exists(), "the last step's calls are carried out");
}

#[test]
fn no_request_starts_that_could_break_the_cost_limit() {
    let mut project = Project::new();
    (project.price, project.limits.max_cost) = (Some(DOLLAR_A_TOKEN), Some(5.0));
    let run = project.run(vec![bash("true"); 3]);
    assert_eq!((run.outcome.unwrap(), run.requests.len()), (TurnOutcome::Limit(Limit::Cost), 0));
}

#[test]
fn with_no_price_a_reply_of_unknown_cost_uses_up_the_limit() {
    let mut project = Project::new();
    project.limits.max_cost = Some(1e9);
    let without_usage = chunk(json!({"content": "And"}), Some("length"));
    assert_eq!(project.run(vec![without_usage]).outcome.unwrap(), TurnOutcome::Limit(Limit::Cost));
}

#[test]
fn the_time_limit_cuts_a_command() {
    let mut project = Project::new();
    project.limits.timeout = Some(Duration::from_secs(2));
    let run = project.run(vec![bash("sleep 200")]);
    assert!(run.results().remove(0).unwrap_err().contains("timed out"));
    assert_eq!(run.outcome.unwrap(), TurnOutcome::Limit(Limit::Time));
}

#[test]
fn the_time_limit_cuts_the_wait_for_a_reply() {
    let mut project = Project::new();
    project.limits.timeout = Some(Duration::from_millis(300));
    let (_held_until_the_end, released) = channel::<()>();
    let server = Server::respond(move |_| {
        released.recv().unwrap_err();
        Reply::text("Too late.")
    });
    let run = project.run_against(&server.unwrap());
    assert_eq!(run.outcome.unwrap(), TurnOutcome::Limit(Limit::Time));
}

#[test]
fn a_task_that_cannot_fit_at_all_is_the_context_limit() {
    let run = Project::new().run(vec![Reply::error(400, "prompt is too long")]);
    assert_eq!(run.outcome.unwrap(), TurnOutcome::Limit(Limit::Context));
}
