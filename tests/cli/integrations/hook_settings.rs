//! Tests how `init --hook` edits the settings files of Claude Code and Codex.

use serde_json::{Value, json};

use super::{install_in, piped};
use crate::harness::{Project, cart};
use crate::schemas::validate;

const CLAUDE: &str = ".claude/settings.json";

/// The settings entry that `init --hook` is expected to write for `event`.
fn group(event: &str, timeout: u32) -> Value {
    let command = format!("proofmark hook {event} || exit 1");
    json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
}

#[test]
fn a_missing_or_empty_file_gets_both_hooks_once() {
    let hooks = json!({"UserPromptSubmit": [group("prompt", 120)], "Stop": [group("stop", 7200)]});
    for (peer, file) in [("claude", CLAUDE), ("Codex", ".codex/hooks.json")] {
        for before in [None, Some(""), Some("\u{feff}\r\n"), Some("{}"), Some(r#"{"hooks":{ }}"#)] {
            let project = cart::project();
            before.iter().for_each(|text| project.write(file, text));

            let first = project.proofmark(&["init", "--json", "--hook", peer]);

            assert_eq!(first.exits(0).result()["changed"], true);
            validate("events", &first.lines()).unwrap();
            let text = project.read(file);
            let settings: Value =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
            assert_eq!(settings, json!({"hooks": hooks}));
            project.proofmark(&["init", "--hook", peer]).exits(0).says("has the hooks already");
            assert!(project.read(file) == text && !project.has("proofmark.toml"));
        }
    }
}

#[test]
fn other_settings_keep_their_bytes_their_mode_and_their_link() {
    let head = r#"{
    "zeta": [1.50, "caf\u00e9"],
    "hooks": {
        "UserPromptSubmit": [{"hooks": [{"type": "command", "command": "~/bin/proofmark hook prompt"}]}],
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]}"#;
    let added = r#",
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": "proofmark hook stop || exit 1",
                        "timeout": 7200
                    }
                ]
            }"#;
    let tail = "\n        ]\n    },\n    \"alpha\": 123456789012345678901234567890\n}\n";
    let saved = |parts: &[&str]| format!("\u{feff}{}", parts.concat().replace('\n', "\r\n"));
    let project = cart::project();
    project.write("shared.json", saved(&[head, tail]));
    project.sh("chmod 640 shared.json; mkdir .claude; ln -s ../shared.json .claude/settings.json");

    project.proofmark(&["init", "--hook", "claude"]).exits(0);

    assert_eq!(project.read("shared.json"), saved(&[head, added, tail]));
    assert_eq!(project.sh("stat -c %a shared.json"), "640\n");
}

#[test]
fn settings_that_cannot_be_understood_are_left_alone() {
    let project = cart::project();
    for (text, problem) in [
        ("{\n\"a\": 1,\n}", "at line 3"),
        ("{} {}", "it is not JSON"),
        ("[]", "it is not a JSON object"),
        (r#"{"hooks": []}"#, "`hooks` is not an object"),
        (r#"{"hooks": {"Stop": {}}}"#, "`hooks.Stop` is not a list"),
    ] {
        project.write(CLAUDE, text);
        project.proofmark(&["init", "--hook", "claude"]).fails(2, problem);
        assert_eq!(project.read(CLAUDE), text);
    }
}

#[test]
fn what_would_keep_the_hooks_from_working_is_named() {
    let mut project = Project::new(&[(CLAUDE, r#"{"disableAllHooks": true}"#)]);
    project.set_env("PATH", "/usr/bin");

    let ran = project.proofmark(&["init", "--hook", "claude"]);

    ran.exits(0).says("disableAllHooks").says("not on PATH").says("No check is detected");
}

#[test]
fn a_mistyped_flag_cannot_trap_the_agent() {
    let mut project = cart::project();
    install_in(&mut project, &[]);
    assert_eq!(project.proofmark(&["init", "--hook", "claude"]).exits(0).stderr, "");
    project.replace(CLAUDE, "hook stop", "hook stop --retrys 5");
    let settings: Value = serde_json::from_str(&project.read(CLAUDE)).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();

    piped("{}", project.program("sh").args(["-c", command])).exits(1).says("--retries");
}
