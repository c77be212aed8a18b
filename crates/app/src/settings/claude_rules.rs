//! The `deny` and `ask` rules that a project has for Claude Code. They only tighten, so they need
//! no trust, and somebody who has fenced off a secret there expects it to stay fenced off.

use std::path::Path;

use serde::Deserialize;

use crate::input;
use crate::settings::config::Permissions;

/// The one that a team shares.
pub const SETTINGS: &str = ".claude/settings.json";
pub const FILES: [&str; 2] = [SETTINGS, ".claude/settings.local.json"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    permissions: Lists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lists {
    deny: Vec<String>,
    ask: Vec<String>,
}

/// Returns a warning for each file and rule that cannot be followed.
pub fn adopt(root: &Path, own: &mut Permissions) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in FILES {
        let parse = |text: &str| serde_json::from_str(text).map_err(|error| error.to_string());
        let Settings { permissions } =
            input::parsed(&root.join(file), parse).unwrap_or_else(|it| {
                warnings.push(format!("Its rules are ignored: {}", it.message));
                Settings::default()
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

/// None for a tool that we do not have. There, `/` starts at the project and `//` at the root.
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
