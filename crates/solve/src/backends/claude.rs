//! Runs Claude Code with `claude --print`, and parses its JSON events.

use proofmark_agent::Event;
use proofmark_model::Usage;
use serde_json::Value;

use super::cli::{AgentCli, CliOutput, LaunchOptions, count, text};
use super::login::{LoginFormat, TokenAge};

pub(super) const CLAUDE: AgentCli = AgentCli {
    program: "claude",
    home: ("CLAUDE_CONFIG_DIR", ".claude"),
    login: ".credentials.json",
    settings: &["settings.json", "CLAUDE.md"],
    login_format: LoginFormat {
        fields: &["claudeAiOauth"],
        access_token: "/claudeAiOauth/accessToken",
        refresh_token: "/claudeAiOauth/refreshToken",
        age: |login| TokenAge {
            refreshed: String::new(),
            expires: count(&login["claudeAiOauth"]["expiresAt"]) / 1000,
        },
    },
    profile: Some(".claude.json"),
    keys: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    configured_keys: |_| Vec::new(),
    check_login: |_| Ok(()),
    arguments,
    parse_line,
};

fn arguments(launch: &LaunchOptions) -> Vec<String> {
    let scratch = launch.scratch.display().to_string();
    let mut words = vec!["--print", "--output-format", "stream-json", "--verbose"];
    // Claude Code refuses `bypassPermissions` as root, so the allowed tools are listed. Its sandbox
    // is turned off, because it cannot start inside ours.
    words.extend(match launch.read_only {
        true => ["--permission-mode", "dontAsk", "--allowedTools", "Read,Glob,Grep"],
        false => ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Edit,Write"],
    });
    words.extend(["--add-dir", &scratch, "--settings", r#"{"sandbox":{"enabled":false}}"#]);
    words.extend(launch.model.into_iter().flat_map(|model| ["--model", model]));
    words.extend(launch.session.into_iter().flat_map(|session| ["--resume", session]));
    words.into_iter().map(Into::into).collect()
}

fn parse_line(line: &Value, used: &Usage) -> Vec<CliOutput> {
    match (line["type"].as_str().unwrap_or_default(), line["subtype"].as_str()) {
        ("system", Some("init")) => vec![CliOutput::Session(text(&line["session_id"]))],
        ("system", Some("api_retry")) => vec![CliOutput::Event(Event::Retry {
            attempt: count(&line["attempt"]) as u32,
            reason: text(&line["error"]),
            delay_ms: line["retry_delay_ms"].as_f64().unwrap_or_default() as u64,
        })],
        ("assistant" | "user", _) => {
            let blocks = line["message"]["content"].as_array().into_iter().flatten();
            let said = |block: &&Value| line["type"] == "assistant" || block["type"] != "text";
            blocks.filter(said).filter_map(event).map(CliOutput::Event).collect()
        }
        // API errors also have the subtype `success`, so `is_error` must be checked.
        ("result", Some("success")) if line["is_error"] == false => {
            vec![
                CliOutput::Used(added(line, used)),
                CliOutput::Answer(text(&line["result"])),
                CliOutput::Finished,
            ]
        }
        ("result", _) => {
            let words = [&line["result"], &line["errors"][0], &line["subtype"]];
            let why = words.into_iter().map(text).find(|words| !words.is_empty());
            let usage = Some(added(line, used)).filter(|usage| usage.input_tokens > 0);
            usage
                .map(CliOutput::Used)
                .into_iter()
                .chain([CliOutput::Failed(why.unwrap_or_default())])
                .collect()
        }
        _ => Vec::new(),
    }
}

fn event(block: &Value) -> Option<Event> {
    match block["type"].as_str()? {
        "text" => Some(Event::Message { text: text(&block["text"]) }),
        "tool_use" => {
            let (name, arguments) = (text(&block["name"]).to_lowercase(), block["input"].clone());
            let is_about_a_file = ["read", "write", "edit"].contains(&name.as_str());
            let name = if is_about_a_file { name + "_file" } else { name };
            let subjects = ["command", "file_path", "pattern", "description"];
            let summary =
                subjects.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
            Some(Event::ToolCall {
                id: text(&block["id"]),
                name,
                summary: summary.into(),
                arguments,
            })
        }
        "tool_result" => {
            let parts =
                block["content"].as_array().into_iter().flatten().map(|it| text(&it["text"]));
            let output = parts.chain([text(&block["content"])]).collect();
            let (id, ok) = (text(&block["tool_use_id"]), block["is_error"] != true);
            Some(Event::ToolResult { id, name: String::new(), ok, output })
        }
        _ => None,
    }
}

/// Returns the usage of this turn. Claude Code reports tokens for the turn, but cost for the
/// session.
fn added(result: &Value, used: &Usage) -> Usage {
    let tokens = |name: &str| count(&result["usage"][name]);
    let (read, written) =
        (tokens("cache_read_input_tokens"), tokens("cache_creation_input_tokens"));
    let total = result["total_cost_usd"].as_f64();
    Usage {
        input_tokens: tokens("input_tokens").saturating_add(read).saturating_add(written),
        cached_tokens: read,
        cache_write_tokens: written,
        output_tokens: tokens("output_tokens"),
        cost: total.map(|total| (total - used.cost.unwrap_or(0.0)).max(0.0)),
    }
}
