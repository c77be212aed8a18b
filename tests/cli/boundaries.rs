//! Tests the architecture's rules: which crate may depend on which, and that only the benchmark
//! code mentions a benchmark. These keep the gate from calling a model, and the solver from being
//! tuned to a benchmark.

use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use crate::harness::Ran;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The workspace crates that `package` may depend on, without their `proofmark-` prefix.
fn allowed(package: &str) -> &'static [&'static str] {
    match package.trim_start_matches("proofmark").trim_start_matches('-') {
        "secrets" => &[],
        "model" => &["secrets"],
        "exec" => &["secrets"],
        "repo" => &["exec"],
        "gate" => &["exec", "repo", "secrets"],
        "agent" => &["exec", "model", "secrets"],
        "solve" => &["agent", "gate", "repo", "exec", "model", "secrets"],
        "bench" => &["exec", "repo", "model", "gate"],
        "app" => &["agent", "exec", "gate", "model", "repo", "secrets", "solve"],
        "interactive" => &["agent", "app", "exec", "gate", "model", "repo", "secrets", "solve"],
        "" => &[
            "agent",
            "app",
            "bench",
            "exec",
            "gate",
            "interactive",
            "model",
            "repo",
            "secrets",
            "solve",
        ],
        other => panic!("the crate `{other}` has no place in the architecture"),
    }
}

#[test]
fn crates_use_only_what_the_architecture_allows() {
    let asked = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let metadata =
        Ran::of(Command::new(env!("CARGO")).args(asked).current_dir(ROOT)).exits(0).result();
    let name = |it: &Value| it["name"].as_str().unwrap().to_owned();
    let mut arrows = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let allowed = allowed(&name(package));
        let used = package["dependencies"].as_array().unwrap().iter().map(name);
        for used in used.filter(|used| used.starts_with("proofmark")) {
            let is_allowed = allowed.contains(&used.trim_start_matches("proofmark-"));
            assert!(is_allowed, "{} must not use {used}", name(package));
            arrows += 1;
        }
    }
    assert!(arrows > 0);
}

#[test]
fn only_the_harness_names_a_benchmark() {
    let benchmark = Regex::new(r"\b(SWE|FAIL_TO_PASS|testbed)\b").unwrap();
    let harness = ["crates/bench", "src/commands/bench", "src/commands/bench.rs"];
    let entries =
        ["crates", "src"].into_iter().flat_map(|top| WalkDir::new(Path::new(ROOT).join(top)));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().into_path()).collect();
    files.retain(|file| {
        file.is_file() && !harness.iter().any(|it| file.starts_with(Path::new(ROOT).join(it)))
    });
    assert!(!files.is_empty());
    files
        .retain(|file| benchmark.is_match(&String::from_utf8_lossy(&std::fs::read(file).unwrap())));
    assert!(files.is_empty(), "{files:?}");
}
