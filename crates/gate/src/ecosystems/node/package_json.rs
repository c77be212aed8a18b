//! Reads the scripts of a `package.json`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::text::{is_test_name, reachable, words};

pub const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

pub fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest["scripts"][name].as_str()
}

/// The scripts that the script `name` calls, and its `pre` and `post` scripts.
fn called_by<'a>(manifest: &'a Value, name: &str) -> impl Iterator<Item = &'a str> {
    let called: Vec<_> = words(script(manifest, name).unwrap_or_default()).collect();
    names(manifest).filter(move |other| {
        called.contains(other) || matches!(other.strip_suffix(name), Some("pre" | "post"))
    })
}

fn names(manifest: &Value) -> impl Iterator<Item = &str> {
    manifest["scripts"].as_object().into_iter().flat_map(|it| it.keys().map(String::as_str))
}

pub fn reached_from<'a>(manifest: &'a Value, name: &'a str) -> BTreeSet<&'a str> {
    reachable([name], |name| called_by(manifest, name))
}

/// The commands that running the script `name` may run.
pub fn commands_of(manifest: &Value, name: &str) -> String {
    let scripts = reached_from(manifest, name).into_iter();
    scripts.filter_map(|name| script(manifest, name)).collect::<Vec<_>>().join("\n")
}

/// The scripts that count as tests: those with a test-like name or that a check runs, and the
/// scripts that they call, except for build scripts.
pub fn test_scripts<'a>(manifest: &'a Value, checks: &[&str]) -> BTreeSet<&'a str> {
    let calls = checks.iter().filter(|check| words(check).any(|word| MANAGERS.contains(&word)));
    let called: Vec<_> = calls.flat_map(|check| words(check)).collect();
    let builds = |name: &str| {
        !is_test_name(name) && ["build", "compile", "generate"].iter().any(|it| name.contains(it))
    };
    let tests = names(manifest).filter(|it| is_test_name(it) || called.contains(it) && !builds(it));
    reachable(tests, |name| called_by(manifest, name).filter(|other| !builds(other)))
}
