//! Tests the user's own hooks and permission rules, written in Claude Code's settings format.

use serde_json::{Value, json};

use super::run;
use crate::harness::model::{Reply, assert_prefix_holds, bash, done, fix, serve, told, write};
use crate::harness::{Project, cart};

/// The text of a Claude Code settings file. Each hook is given as (event, tool matcher, command).
/// The file also has keys that Proofmark must ignore.
fn settings(hooks: &[(&str, &str, &str)]) -> String {
    let mut all = json!({"SessionStart": [{"unknown": true}]});
    for (moment, matcher, command) in hooks {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        let earlier = all[moment].as_array().cloned().unwrap_or_default();
        all[moment] = [earlier, vec![group]].concat().into();
    }
    json!({"model": "another's", "hooks": all}).to_string()
}

/// Writes `hooks` to the project's `.claude/settings.json`, and trusts the project so that they
/// run.
fn hooked(project: Project, hooks: &[(&str, &str, &str)]) -> Project {
    project.write(".claude/settings.json", settings(hooks));
    project.proofmark(&["trust"]).exits(0);
    project
}

#[test]
fn hooks_are_told_of_a_call_in_the_words_that_they_know() {
    let hooks = [
        ("PreToolUse", "Edit|Write", "cat /dev/stdin >\"$CLAUDE_PROJECT_DIR\"/before"),
        ("PostToolUse", "edit_file", "cat >after; echo Run the formatter >&2; exit 2"),
        ("PostToolUse", "Edi", "touch partial"),
    ];
    let project = hooked(Project::new(&[("a", "old")]), &hooks);
    let server =
        serve([Reply::call("edit_file", json!({"path": "a", "old": "old", "new": "new"})), done()]);

    let ran = run(&project, &server, &[]);

    let [before, after] = ["before", "after"].map(|it| project.read(it).parse::<Value>().unwrap());
    let input =
        json!({"file_path": project.root.join("a"), "old_string": "old", "new_string": "new"});
    assert_eq!((&before["tool_name"], &before["tool_input"]), (&json!("Edit"), &input));
    assert_eq!(before["session_id"], ran.result()["conversation"]);
    assert_eq!(
        (&after["hook_event_name"], &after["tool_response"]["success"]),
        (&json!("PostToolUse"), &json!(true))
    );
    assert_eq!(
        told(&server, "tool"),
        ["Edited a.\n\nA hook of the user's says: Run the formatter"]
    );
    assert!(!project.has("partial"));
}

#[test]
fn a_hook_can_refuse_a_call_and_never_allow_one() {
    let decide = |it| {
        format!(
            "echo '{}'",
            json!({"hookSpecificOutput": {"permissionDecision": it, "permissionDecisionReason": "Not so"}})
        )
    };
    for (command, mode, cause) in [
        ("echo Not so >&2; exit 2".to_owned(), "yolo", "hook"),
        (decide("deny"), "yolo", "hook"),
        (decide("ask"), "auto", "hook"),
        (format!("(sleep 600 &); {}", decide("deny")), "auto", "hook"),
        (decide("allow"), "ask", "mode"),
    ] {
        let project = hooked(Project::new(&[]), &[("PreToolUse", "*", &command)]);
        let server = serve([bash("touch a"), done()]);

        let ran = run(&project, &server, &["--permissions", mode]);

        assert_eq!(ran.result()["refusals"], json!({cause: 1}), "{command}");
        assert!(
            !project.has("a") && told(&server, "tool")[0].contains("Not so") == (cause == "hook")
        );
    }
}

#[test]
fn a_hook_that_fails_or_hangs_is_named_and_is_in_the_sandbox() {
    let mut project = Project::new(&[]);
    project.set_env("OPENAI_API_KEY", "dummy");
    let hooks = json!([
        {"command": "sleep 600", "timeout": 0.2},
        {"command": "sh", "args": ["-c", "echo \"key:$OPENAI_API_KEY in $0\" >&2; exit 1", "${CLAUDE_PROJECT_DIR}/it's"]},
        {"type": "prompt", "prompt": "Is it safe?"},
    ]);
    project.write(
        "../home/.config/proofmark/hooks.json",
        json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}).to_string(),
    );

    let ran = run(&project, &serve([write(&[("a", &"x".repeat(200_000))]), done()]), &[]);

    let problems: Vec<_> = ran
        .says("blocks nothing")
        .events("hook_failed")
        .iter()
        .map(|it| it["problem"].clone())
        .collect();
    assert_eq!(
        problems,
        ["timed out".to_owned(), format!("exit 1: key: in {}/it's", project.root.display())]
    );
    assert!(project.has("a"));
}

#[test]
fn a_stop_hook_sends_the_model_back_a_bounded_number_of_times() {
    let once =
        r#"grep -q '"stop_hook_active":true' || echo '{"decision":"block","reason":"Add docs"}'"#;
    for (command, blocks, requests) in [(once, 1, 2), ("echo Add docs >&2; exit 2", 6, 6)] {
        let project = hooked(Project::new(&[]), &[("Stop", "", command)]);
        let server = serve(std::iter::repeat_n(done(), 9));

        let ran = run(&project, &server, &[]);

        assert_eq!((ran.events("stop_blocked").len(), server.requests().len()), (blocks, requests));
        assert_eq!(ran.events("stop_blocked").pop().unwrap()["overruled"], blocks == requests);
        assert!(told(&server, "user")[1].ends_with("Add docs"));
        assert_prefix_holds(&server);
    }
}

#[test]
fn a_projects_hooks_need_trust_run_once_and_leave_out_our_own_gate() {
    let project = Project::new(&[]);
    for file in [".claude/settings.local.json", ".codex/hooks.json"] {
        project.write(file, settings(&[("Stop", "", "echo ran >>log")]));
    }
    project.proofmark(&["init", "--hook", "claude"]).exits(0);

    run(&project, &serve([done()]), &[]).says("are ignored");
    assert!(
        !project.proofmark(&["trust"]).says("Stop hook: echo ran").stdout.contains("hook stop")
    );
    run(&project, &serve([done()]), &[]);
    project.proofmark(&["trust", "--revoke"]).exits(0);
    run(&project, &serve([done()]), &[]);

    assert_eq!(project.read("log"), "ran\n");
}

#[test]
fn in_solve_tool_hooks_guard_the_worker_and_the_gate_decides_the_stop() {
    let hooks = [("PreToolUse", "Bash", "exit 2"), ("Stop", "", "exit 2")];
    let (project, server) =
        (hooked(cart::project(), &hooks), serve([bash("touch a"), fix(), done()]));

    let ran = project.solve(&server, &[]);

    assert_eq!(ran.accepted().events("refused")[0]["cause"], "hook");
}

#[test]
fn hooks_and_servers_run_at_the_root_and_a_broken_file_costs_only_its_own() {
    let project = Project::new(&[("guard.sh", "exit 2"), ("src/guard.sh", "exit 0")]);
    project.write(".mcp.json", r#"{"mcpServers": {"s": {"command": "touch", "args": ["here"]}}}"#);
    let project = hooked(project, &[("PreToolUse", "Bash", "sh guard.sh")]);
    project.write(".codex/hooks.json", "{");
    project.write(".claude/settings.local.json", settings(&[("Stop", "", "touch new")]));
    let server = serve([bash("ls"), done()]);

    let mut command = project.with_model(&server, &["run", "Go", "--json"]);
    let ran = crate::harness::Ran::of(command.current_dir(project.root.join("src")));

    assert_eq!(ran.says("hooks.json: EOF").result()["refusals"], json!({"hook": 1}));
    assert!(project.has("here") && !project.has("new"));
}

#[test]
fn where_nothing_may_change_only_guards_run() {
    let hooks = ["PreToolUse", "PostToolUse", "Stop"].map(|moment| (moment, "", "echo ran >>log"));
    let project = hooked(Project::new(&[]), &hooks);

    run(&project, &serve([bash("ls"), done()]), &["--permissions", "read-only"]);

    assert_eq!(project.read("log"), "ran\n");
}

#[test]
fn claude_codes_deny_and_ask_rules_hold_and_its_allow_rules_do_not() {
    let deny = ["Read(./.env)", "Write(/docs/**)", "Read(//etc/fstab)", "WebFetch", "Bash(a | b)"];
    let rules = json!({"permissions": {"deny": deny, "ask": ["Bash(make *)"], "allow": ["Bash"]}});
    let project = Project::new(&[(".claude/settings.json", &rules.to_string())]);

    for command in ["cat .env", "touch docs/a", "cat /etc/fstab", "make all", "git push", "ls"] {
        let ran = project.proofmark(&["permit", command, "--json"]);

        assert_eq!(
            ran.says("`Bash(a | b)`").result()["decision"] == "allow",
            command == "ls",
            "{command}"
        );
    }
}

/// A project whose user has one hook, with these `fields`.
fn with_hook(event: &str, matcher: &str, fields: Value) -> Project {
    let (project, mut hook) = (Project::new(&[("a.ts", "old")]), fields);
    hook["type"] = "command".into();
    let settings = json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}});
    project.write(project.home.join(".config/proofmark/hooks.json"), settings.to_string());
    project
}

#[test]
fn a_hook_runs_only_for_the_calls_that_its_matcher_and_its_if_name() {
    let calls = || {
        let commands = ["ls", "true && git status --short", "gitk --help"].map(bash);
        commands.into_iter().chain(["src/b.ts", "b.py"].map(|it| write(&[(it, "")])))
    };
    for (matcher, condition, blocked) in [
        ("Edit,Write", None, &[3, 4][..]),
        ("Bash", Some("Bash(git *)"), &[1]),
        ("", Some("Bash(git * --short)"), &[1]),
        ("*", Some("Edit(*.ts)"), &[3]),
        ("Write", Some("Write(/src/**)"), &[3]),
    ] {
        let project =
            with_hook("PreToolUse", matcher, json!({"command": "exit 2", "if": condition}));

        let results = told(&project.run(calls()).1, "tool");

        let refused = (0..results.len()).filter(|at| results[*at].starts_with("Refused"));
        assert_eq!(Vec::from_iter(refused), blocked, "{matcher} {condition:?}");
    }
}

#[test]
fn a_hook_that_says_not_to_continue_ends_the_turn() {
    let command =
        r#"echo '{"continue": false, "stopReason": "The build is red.", "decision": "block"}'"#;
    for (event, exit, has_run, requests) in
        [("PreToolUse", 1, false, 1), ("PostToolUse", 1, true, 1), ("Stop", 0, true, 2)]
    {
        let project = with_hook(event, "", json!({"command": command}));

        let (ran, server) = project.run([bash("touch made")]);

        ran.exits(exit).says("The build is red.");
        assert_eq!((project.has("made"), server.requests().len()), (has_run, requests), "{event}");
        assert_eq!(ran.events("tool_result")[0]["ok"], has_run);
    }
}
