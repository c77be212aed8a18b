//! Tests that the agent's tools obey the permissions.

use std::os::unix::fs::symlink;

use proofmark_agent::Event;
use proofmark_agent::permissions::{PermissionMode, Permissions, RefusalCause};
use proofmark_model::scripted::Reply;
use serde_json::json;

use super::policy;
use crate::project::{Project, bash};

fn project(mode: PermissionMode, allow: &[&str], deny: &[&str]) -> Project {
    let mut project = Project::new().with(".env", "KEY=secret\n").with("src/a", "KEY=open\n");
    symlink("../.env", project.path("src/link")).unwrap();
    project.settings.permissions = Permissions::new(policy(mode, allow, &[], deny));
    project
}

#[test]
fn no_tool_shows_a_file_that_a_read_rule_guards() {
    let project = project(PermissionMode::Yolo, &[], &["Read(.env)"]);

    for (tool, arguments) in [
        ("read_file", json!({"path": ".env"})),
        ("read_file", json!({"path": "src/link"})),
        ("edit_file", json!({"path": ".env", "old": "KEY=", "new": ""})),
        ("grep", json!({"pattern": "KEY", "path": ".env"})),
    ] {
        assert!(project.call(tool, arguments).unwrap_err().contains("Read(.env)"), "{tool}");
    }
    assert_eq!(project.call("grep", json!({"pattern": "KEY"})).unwrap(), "src/a:1:KEY=open");
}

#[test]
fn an_edit_through_a_link_is_judged_by_its_target() {
    for project in [
        project(PermissionMode::Ask, &["Edit(src/**)"], &[]),
        project(PermissionMode::Auto, &[], &["Edit(.env)"]),
    ] {
        let write = |path| project.call("write_file", json!({"path": path, "content": "x"}));

        assert!(write("src/link").unwrap_err().starts_with("Refused: "));
        assert_eq!(project.read(".env"), b"KEY=secret\n");
        write("src/new").unwrap();
    }
}

#[test]
fn the_scratch_folder_is_open_whatever_the_mode_and_rules() {
    let project = project(PermissionMode::ReadOnly, &[], &["Edit"]);
    let write = |path| project.call("write_file", json!({"path": path, "content": "x"}));

    write("$PROOFMARK_SCRATCH/note").unwrap();
    write("note").unwrap_err();
}

#[test]
fn nothing_of_a_refused_command_runs_and_clones_share_the_count() {
    let project = project(PermissionMode::Auto, &[], &[]);
    let replies = || vec![bash("touch made; python -c 1"), Reply::text("Done.")];

    let events = [project.run(replies()).events, project.run(replies()).events].concat();

    assert!(!project.path("made").exists());
    let is_refusal =
        |event: &&Event| matches!(event, Event::Refused { cause: RefusalCause::InlineCode, .. });
    assert_eq!(events.iter().filter(is_refusal).count(), 2);
    assert_eq!(json!(project.settings.permissions.refusals()), json!({"inline_code": 2}));
}

#[test]
fn repeating_a_command_is_never_refused() {
    let project = project(PermissionMode::Auto, &[], &[]);
    let replies = (0..12).map(|_| bash("echo x >> log")).chain([Reply::text("Done.")]);

    project.run(replies.collect());

    assert_eq!(project.read("log"), b"x\n".repeat(12));
}

#[test]
fn instructions_that_lead_to_a_guarded_file_stay_out_of_the_prompt() {
    let project = project(PermissionMode::Auto, &[], &["Read(.env)"]);
    symlink(".env", project.path("AGENTS.md")).unwrap();

    let request = project.run(vec![Reply::text("Done.")]).requests.remove(0);

    assert!(!request.to_string().contains("KEY=secret"), "{request}");
}
