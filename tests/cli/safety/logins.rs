//! An outside agent's login is refreshed once, and never damaged.

use serde_json::json;

use crate::harness::model::Server;
use crate::harness::peers::project_for;
use crate::harness::team::*;
use crate::harness::{Project, cart};

const LOGIN: &str = "../home/.claude/.credentials.json";

fn login(token: &str, expires: u64) -> String {
    let tokens = json!({"accessToken": format!("access-{token}"), "refreshToken": format!("refresh-{token}"),
        "expiresAt": expires, "scopes": ["user:inference"], "subscriptionType": "max"});
    json!({"claudeAiOauth": tokens}).to_string()
}

/// Claude Code refreshes only at its maker's address, so a wrapper does that part for it: `refresh`
/// runs if the token has expired.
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
