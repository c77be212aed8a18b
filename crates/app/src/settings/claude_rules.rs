//! Imports the `deny` and `ask` rules from a project's Claude Code settings.
//!
//! These rules only restrict the agent, so they need no trust. A user who has protected a secret
//! there expects the protection to hold here too.

use std::path::Path;

use serde::Deserialize;

use crate::input;
use crate::settings::config::PermissionsConfig;

/// The Claude Code settings file that is committed and shared by a team.
pub const SETTINGS: &str = ".claude/settings.json";
pub const FILES: [&str; 2] = [SETTINGS, ".claude/settings.local.json"];

/// The part of a Claude Code settings file that is read here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudeSettingsFile {
    permissions: ClaudeRuleLists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudeRuleLists {
    deny: Vec<String>,
    ask: Vec<String>,
}

/// Adds the project's rules to `own`. Returns a warning for each file or rule that cannot be
/// parsed. `shared` is the content to use for [`SETTINGS`], in place of the working tree's.
pub fn import(root: &Path, shared: Option<&[u8]>, own: &mut PermissionsConfig) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in FILES {
        let parse = |text: &str| serde_json::from_str(text).map_err(|error| error.to_string());
        let parsed = match shared.filter(|_| file == SETTINGS) {
            Some(content) => input::normalize(&String::from_utf8_lossy(content))
                .map_or(Ok(ClaudeSettingsFile::default()), |text| parse(&text))
                .map_err(|problem| format!("{file} in the base: {problem}")),
            None => input::parsed(&root.join(file), parse).map_err(|error| error.message),
        };
        let ClaudeSettingsFile { permissions } = parsed.unwrap_or_else(|problem| {
            warnings.push(format!("Its rules are ignored: {problem}"));
            ClaudeSettingsFile::default()
        });
        for (theirs, own) in [(permissions.deny, &mut own.deny), (permissions.ask, &mut own.ask)] {
            for rule in theirs.iter().filter_map(|rule| translated(rule.trim())) {
                match rule.parse() {
                    Ok(rule) => own.push(rule),
                    Err(error) => warnings.push(format!("In {file}, {error}")),
                }
            }
        }
    }
    warnings
}

/// Converts a Claude Code rule to our syntax, or returns `None` for a tool that we do not have. In
/// its paths, `/` starts at the project's root and `//` at the file system's.
fn translated(rule: &str) -> Option<String> {
    let (tool, pattern) = rule.split_at(rule.find('(').unwrap_or(rule.len()));
    let tool = match tool {
        "Read" => "Read",
        "Edit" | "Write" | "MultiEdit" => "Edit",
        _ => return (tool == "Bash" || tool.starts_with("mcp__")).then(|| rule.into()),
    };
    Some(match pattern.strip_prefix("(/") {
        Some(path) if path.starts_with('/') => format!("{tool}({path}"),
        Some(path) => format!("{tool}(./{path}"),
        None => format!("{tool}{pattern}"),
    })
}
