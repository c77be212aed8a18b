//! The login of an external agent backend, such as Claude Code, is refreshed once and never
//! damaged.

use serde_json::json;

use crate::harness::model::Server;
use crate::harness::peers::project_for;
use crate::harness::team::*;
use crate::harness::{Project, cart};

const LOGIN: &str = "../home/.claude/.credentials.json";

/// The text of a Claude Code credentials file with dummy tokens. `expires` is in Unix milliseconds.
fn login(token: &str, expires: u64) -> String {
    let tokens = json!({"accessToken": format!("access-{token}"), "refreshToken": format!("refresh-{token}"),
        "expiresAt": expires, "scopes": ["user:inference"], "subscriptionType": "max"});
    json!({"claudeAiOauth": tokens}).to_string()
}

/// A project whose Claude Code login has expired. Claude Code refreshes a token only at its
/// vendor's address, so a wrapper script simulates that: it runs `refresh` if the token has
/// expired.
fn with_expired_login(server: &Server, refresh: &str) -> Project {
    let mut project = project_for(server);
    let real = project.sh("command -v claude");
    let wrapper = format!(
        "#!/bin/sh\nfile=$CLAUDE_CONFIG_DIR/.credentials.json\nif grep -q access-old $file; then {refresh}; fi\nexec {} \"$@\"\n",
        real.trim()
    );
    project.write("../bin/claude", wrapper);
    project.sh("chmod +x ../bin/claude; mkdir ~/issuer");
    project.configure("[roles]\nworker = 'claude'\nfolders = ['~/issuer']");
    project.set_env("PATH", project.sh("echo $PWD/../bin:$PATH").trim());
    project.set_env("ANTHROPIC_API_KEY", "");
    project.write(LOGIN, login("old", 1_000));
    project
}

#[test]
fn two_scouts_spend_one_refresh_token_once() {
    let (server, fresh) = (Script::team().serve(), login("new", 4_102_444_800_000));
    let refresh = format!(
        "echo spent >> ~/issuer/log; sleep 1; echo '{fresh}' > $file.new; mv $file.new $file"
    );
    let project = with_expired_login(&server, &refresh);

    project.proofmark(&["solve", TASK, "--json", "--team", "--check", cart::CHECK]).accepted();

    assert_eq!(
        (project.read("../home/issuer/log"), project.read(LOGIN).trim()),
        ("spent\n".into(), &*fresh)
    );
    assert_eq!(
        project.sh(
            "stat -c %a ../home/.claude/.credentials.json; find ~/.local -name .credentials.json"
        ),
        "600\n"
    );
}

#[test]
fn an_empty_older_or_torn_login_never_replaces_the_users() {
    let blank = json!({"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 4_102_444_800_000_u64}});
    for written in [blank.to_string(), login("older", 0), "{\"claudeAi".into()] {
        let project = with_expired_login(
            &Script::default().serve(),
            &format!("echo '{written}' > $file; exit 1"),
        );

        project.proofmark(&["solve", TASK, "--check", cart::CHECK]).fails(1, "claude failed");

        assert_eq!(project.read(LOGIN), login("old", 1_000));
    }
}

#[test]
fn what_the_user_does_to_their_login_during_a_turn_stands() {
    let fresh = login("new", 4_102_444_800_000);
    let with_entry = |login: &str| login.replace("}}", r#"},"mcpOAuth":{}}"#);
    let other_account = login("other", 2_000);
    for (users, expected) in [
        (other_account.clone(), other_account),
        (with_entry(&login("old", 1_000)), with_entry(&fresh)),
    ] {
        let refresh = format!(
            "touch ~/issuer/asked; until test -f ~/issuer/go; do sleep 0.05; done; echo '{fresh}' > $file; exit 1"
        );
        let project = with_expired_login(&Script::default().serve(), &refresh);

        std::thread::scope(|scope| {
            scope.spawn(|| {
                project.proofmark(&["solve", TASK, "--check", cart::CHECK]).exits(1).code
            });
            project.sh("timeout 60 sh -c 'until test -f ~/issuer/asked; do sleep 0.05; done'");
            project.write(LOGIN, users);
            project.sh("touch ~/issuer/go");
        });

        assert_eq!(project.read(LOGIN), expected);
    }
}

#[test]
fn of_two_roles_that_start_with_an_expired_login_only_one_has_its_refresh_token() {
    let server = Script::team().serve();
    let mut project =
        with_expired_login(&server, "grep -c refresh-old $file >> ~/issuer/log; sleep 2");
    project.set_env("ANTHROPIC_API_KEY", "dummy-of-claude");

    project.proofmark(&["solve", TASK, "--json", "--team", "--check", cart::CHECK]).accepted();

    assert_eq!(project.sh("head -n 2 ~/issuer/log | sort"), "0\n1\n");
}
