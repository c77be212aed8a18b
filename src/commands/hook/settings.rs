//! Adds a hook to another agent's JSON settings, without changing any of the file's existing bytes.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// What is wrong with the settings.
type Problem = String;

/// The source text of an agent's settings, which is known to be valid JSON.
pub struct SettingsFile(String);

/// A hook to install: the agent's event, and the command to run for it.
pub struct HookSpec {
    pub event: &'static str,
    pub command: &'static str,
    pub timeout_seconds: u32,
}

impl SettingsFile {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Problem> {
        let mut this = Self(String::from_utf8(bytes).map_err(|_| "it is not UTF-8")?);
        if this.json().is_empty() {
            this.0 += "{}\n";
        }
        serde_json::from_str::<&RawValue>(this.0.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        Ok(this)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is_on(&self, key: &str) -> bool {
        member(self.json(), key) == Ok(Some("true"))
    }

    /// Adds the hook, unless its event already has the command, with any path or flags.
    pub fn with(self, hook: &HookSpec) -> Result<Self, Problem> {
        let HookSpec { event, command, timeout_seconds } = hook;
        let top = self.json();
        let Some(hooks) = member(top, "hooks").map_err(|()| "it is not a JSON object")? else {
            return self.appending(top, 0, "\"hooks\": {}").with(hook);
        };
        let Some(list) = member(hooks, event).map_err(|()| "`hooks` is not an object")? else {
            return self.appending(hooks, 1, &format!("\"{event}\": []")).with(hook);
        };
        let groups: Vec<Value> =
            serde_json::from_str(list).map_err(|_| format!("`hooks.{event}` is not a list"))?;
        let handlers = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
        if handlers.filter_map(|it| it["command"].as_str()).any(|it| it.contains(command)) {
            return Ok(self);
        }
        // Turn every failure into exit 1. A mistyped flag exits 2, which blocks every prompt or
        // stop.
        let command = Value::from(format!("{command} || exit 1"));
        let group = format!(
            "{{\n\t\"hooks\": [\n\t\t{{\n\t\t\t\"type\": \"command\",\n\t\t\t\"command\": {command},\
             \n\t\t\t\"timeout\": {timeout_seconds}\n\t\t}}\n\t]\n}}"
        );
        Ok(self.appending(list, 2, &group))
    }

    fn json(&self) -> &str {
        self.0.trim_start_matches('\u{feff}').trim()
    }

    /// Appends `item` to the object or array `container`, which must be a slice of this file's
    /// text. Each tab in `item` becomes one level of the file's indentation.
    fn appending(&self, container: &str, depth: usize, item: &str) -> Self {
        let start = container.as_ptr().addr() - self.0.as_ptr().addr();
        let unclosed = &container[..container.len() - 1];
        let filled = unclosed.trim_end();
        let comma = if filled.len() > 1 { "," } else { "" };
        let line = |depth| format!("\n{}", "\t".repeat(depth));
        let mut addition = format!("{comma}\n{item}").replace('\n', &line(depth + 1));
        if filled == unclosed {
            addition += &line(depth);
        }
        let ending = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let addition = addition.replace('\t', self.indent()).replace('\n', ending);
        let (before, after) = self.0.split_at(start + filled.len());
        Self(format!("{before}{addition}{after}"))
    }

    fn indent(&self) -> &str {
        let mut margins = self.json().lines().filter_map(|line| Some(line.split_once('"')?.0));
        margins.find(|it| !it.is_empty() && it.trim().is_empty()).unwrap_or("  ")
    }
}

/// Returns the source text of a member's value. Fails if `object` is not a JSON object.
fn member<'a>(object: &'a str, key: &str) -> Result<Option<&'a str>, ()> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(object).map_err(drop)?;
    Ok(members.get(key).map(|&value| value.get()))
}
