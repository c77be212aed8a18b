//! Points the real Codex and Claude Code at a scripted server.

use super::installed::PEERS;
use super::model::Server;
use super::{Project, cart};

/// The cart project, for a user whose Codex and Claude Code are set up to use `server`.
pub fn project_for(server: &Server) -> Project {
    let mut project = cart::project();
    project.set_env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", PEERS.display()));
    let origin = server.base_url().trim_end_matches("/v1").to_owned();
    // The server is also their HTTPS proxy, so that it can refuse requests for any other host.
    ["ANTHROPIC_BASE_URL", "HTTPS_PROXY"].iter().for_each(|name| project.set_env(name, &origin));
    project.set_env("NO_PROXY", "127.0.0.1");
    project.set_env("ANTHROPIC_API_KEY", "dummy-of-claude");
    project.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    project.set_env("SCRIPTED_KEY", "dummy-of-codex");
    let config =
        include_str!("../../../scripts/codex.toml").replace("{base_url}", &server.base_url());
    project.write(project.home.join(".codex/config.toml"), config);
    project
}
