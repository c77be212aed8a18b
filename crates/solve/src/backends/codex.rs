//! Runs Codex with `codex exec --json`, and parses its JSON events.

use std::path::Path;
use std::{env, fs};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use proofmark_agent::Event;
use proofmark_model::Usage;
use serde_json::{Value, json};

use super::cli::{AgentCli, CliOutput, LaunchOptions, count, text};
use super::login::{LoginFormat, TokenAge};
use crate::{Error, Result};

pub(super) const CODEX: AgentCli = AgentCli {
    program: "codex",
    home: ("CODEX_HOME", ".codex"),
    login: "auth.json",
    settings: &["config.toml", "AGENTS.md"],
    login_format: LoginFormat {
        fields: &["tokens", "last_refresh"],
        access_token: "/tokens/access_token",
        refresh_token: "/tokens/refresh_token",
        age,
    },
    profile: None,
    keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    configured_keys,
    check_login,
    arguments,
    parse_line,
};

/// Reads the login's age. Codex's access token is a JWT, whose `exp` claim is its expiry.
fn age(login: &Value) -> TokenAge {
    let claims = || {
        let encoded =
            login["tokens"]["access_token"].as_str()?.split('.').nth(1)?.trim_end_matches('=');
        serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
    };
    TokenAge {
        refreshed: text(&login["last_refresh"]),
        expires: claims().map_or(0, |it| count(&it["exp"])),
    }
}

fn config(home: &Path) -> Value {
    let config = fs::read_to_string(home.join("config.toml")).unwrap_or_default();
    toml::from_str(&config).unwrap_or_default()
}

/// Codex files a login in the keyring under the path of its home folder. Each role has a home of
/// its own, and so would find none.
fn check_login(home: &Path) -> Result<()> {
    let config = config(home);
    let is_in_keyring =
        matches!(config["cli_auth_credentials_store"].as_str(), Some("keyring" | "auto"));
    let provider = config["model_provider"].as_str().filter(|it| *it != "openai");
    let needs_login =
        provider.is_none_or(|it| config["model_providers"][it]["requires_openai_auth"] == true);
    let has_key = env::var_os(CODEX.keys[0]).is_some_and(|key| !key.is_empty());
    if is_in_keyring && needs_login && !has_key && !home.join(CODEX.login).exists() {
        return Err(Error::usage(
            "Codex keeps its login in the keyring, which its sandbox cannot reach",
            "Run `codex login -c cli_auth_credentials_store=file` once, or set CODEX_API_KEY.",
        ));
    }
    Ok(())
}

fn configured_keys(home: &Path) -> Vec<String> {
    let config = config(home);
    let providers = config["model_providers"].as_object().into_iter().flatten();
    providers.filter_map(|(_, provider)| Some(provider["env_key"].as_str()?.into())).collect()
}

fn arguments(launch: &LaunchOptions) -> Vec<String> {
    // Codex's sandbox is turned off, because it cannot start inside ours.
    let mut words = vec!["exec", "--json", "--dangerously-bypass-approvals-and-sandbox"];
    words.extend(["-c", "shell_environment_policy.ignore_default_excludes=false"]);
    words.extend(["-c", "cli_auth_credentials_store=file"]);
    words.extend(launch.model.into_iter().flat_map(|model| ["--model", model]));
    words.extend(launch.session.into_iter().flat_map(|thread| ["resume", thread]));
    words.into_iter().chain(["-"]).map(Into::into).collect()
}

fn parse_line(line: &Value, used: &Usage) -> Vec<CliOutput> {
    let item = &line["item"];
    match (line["type"].as_str().unwrap_or_default(), item["type"].as_str()) {
        ("thread.started", _) => vec![CliOutput::Session(text(&line["thread_id"]))],
        ("item.completed", Some("agent_message")) => {
            let text = text(&item["text"]);
            vec![CliOutput::Answer(text.clone()), CliOutput::Event(Event::Message { text })]
        }
        ("item.started", _) => call(item).map(CliOutput::Event).into_iter().collect(),
        ("item.completed", _) => result(item).map(CliOutput::Event).into_iter().collect(),
        ("turn.completed", _) => {
            vec![CliOutput::Used(added(&line["usage"], used)), CliOutput::Finished]
        }
        ("turn.failed", _) => vec![CliOutput::Failed(text(&line["error"]["message"]))],
        _ => Vec::new(),
    }
}

fn call(item: &Value) -> Option<Event> {
    let (name, summary) = tool(item)?;
    let arguments = json!({"command": item["command"], "changes": item["changes"]});
    Some(Event::ToolCall { id: text(&item["id"]), name: name.into(), summary, arguments })
}

fn result(item: &Value) -> Option<Event> {
    let (ok, output) = (item["status"] == "completed", text(&item["aggregated_output"]));
    Some(Event::ToolResult { id: text(&item["id"]), name: tool(item)?.0.into(), ok, output })
}

/// Maps a Codex item to the name of our equivalent tool, and a one-line summary.
fn tool(item: &Value) -> Option<(&'static str, String)> {
    match item["type"].as_str()? {
        "command_execution" => {
            let command = text(&item["command"]);
            let script = shlex::split(&command).filter(|words| words.len() == 3);
            Some(("bash", script.and_then(|mut words| words.pop()).unwrap_or(command)))
        }
        "file_change" => {
            let paths: Vec<_> =
                item["changes"].as_array()?.iter().map(|it| text(&it["path"])).collect();
            Some(("edit_file", paths.join(" ")))
        }
        "mcp_tool_call" => Some(("mcp", text(&item["tool"]))),
        _ => None,
    }
}

/// Returns the usage of this turn. Codex reports totals for the whole thread.
fn added(total: &Value, used: &Usage) -> Usage {
    let more = |name: &str, before: u64| count(&total[name]).saturating_sub(before);
    Usage {
        input_tokens: more("input_tokens", used.input_tokens),
        cached_tokens: more("cached_input_tokens", used.cached_tokens),
        output_tokens: more("output_tokens", used.output_tokens),
        ..Usage::default()
    }
}
