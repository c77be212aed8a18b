//! Tests that logs from an earlier version stay readable, and that a newer or damaged log is
//! rejected.

use proofmark_agent::{Agent, AgentSettings, Budget, ConversationLog, Error, Limits};
use proofmark_exec::Cancel;
use proofmark_model::scripted::{Reply, Server};

use crate::project::{Project, finished, messages};

const VERSION_1: &str = include_str!("fixtures/log-v1.jsonl");

fn open(content: &str) -> Result<ConversationLog, Error> {
    let state = Project::new().with("1.jsonl", content);
    ConversationLog::open(&state.path("."), &"1".parse().unwrap())
}

#[test]
fn a_log_of_version_1_resumes() {
    let (project, server) = (Project::new(), Server::start(vec![Reply::text("Two.")]).unwrap());
    let (client, budget) = (project.client(&server), Budget::new(Limits::default()));
    let mut agent =
        Agent::new(&client, &budget, AgentSettings::default()).with_log(open(VERSION_1).unwrap());

    let outcome = agent.resume(&project.sandbox, &Cancel::default(), &drop);

    assert_eq!(outcome.unwrap(), finished("Two."));
    let request = server.requests().remove(0);
    let said: Vec<_> = messages(&request)[..7].iter().map(|it| &it["content"]).collect();
    let unanswered = "Cut short. The call may have taken effect.";
    assert_eq!(
        said,
        ["Be brief.", "Count the files.", "", "[removed]", "A note.", "Again.", unanswered]
    );
    assert_eq!(request["tools"][0]["function"]["description"], "Run it.");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_later_version_or_a_damaged_line_is_refused() {
    assert!(matches!(open("{\"version\":2}\n"), Err(Error::LogVersion { version: 2, .. })));
    let damaged = VERSION_1.replace("{\"note\"", "{\"no");
    assert!(matches!(open(&damaged), Err(Error::LogDamaged { line: 7, .. })));
}
