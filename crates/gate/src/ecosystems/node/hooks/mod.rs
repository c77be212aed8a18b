//! Installs the Node hooks: a preload script in `NODE_OPTIONS` for Jest, Mocha and Vitest, and a `node` shim that
//! adds a reporter for `node:test`.
//!
//! The reporter cannot go in `NODE_OPTIONS`. Node requires one destination for each reporter, so
//! that would break a command that names a reporter of its own.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use proofmark_exec::Job;
use regex::Regex;

use crate::Result;
use crate::error::PathContext;
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram, read_trace};
use crate::text::pattern;

const FILES: [(&str, &str); 11] = [
    ("mocha.cjs", include_str!("mocha.cjs")),
    ("vitest.cjs", include_str!("vitest.cjs")),
    ("preload.cjs", include_str!("preload.cjs")),
    ("records.cjs", include_str!("records.cjs")),
    ("jest-start.cjs", include_str!("jest-start.cjs")),
    ("jest-filter.cjs", include_str!("jest-filter.cjs")),
    ("jest-results.cjs", include_str!("jest-results.cjs")),
    ("source-map.cjs", include_str!("source-map.cjs")),
    ("test-file.cjs", include_str!("test-file.cjs")),
    ("test-reporter.cjs", include_str!("test-reporter.cjs")),
    ("trace.cjs", include_str!("trace.cjs")),
];

static IMPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^.*["']node:test["'].*$"#));
static RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\brun\b"));

pub fn install(job: Job, hooks: &HookInstaller) -> Result<Job> {
    let folder = hooks.write("node", &FILES)?;
    let preload = serde_json::to_string(&folder.join("preload.cjs")).at(&folder)?;
    let earlier = hooks.sandbox().variable("NODE_OPTIONS").unwrap_or_default().display();
    let options = format!("--require {preload} {earlier}");
    Ok(job.env("NODE_OPTIONS", options.trim_end()).env("PROOFMARK_NODE_HOOKS", folder))
}

/// `NODE_OPTIONS` without our preload.
pub fn users_options() -> String {
    let hooks = PathBuf::from(env::var_os("PROOFMARK_NODE_HOOKS").unwrap_or_default());
    let preload = serde_json::to_string(&hooks.join("preload.cjs")).unwrap_or_default();
    env::var("NODE_OPTIONS").unwrap_or_default().replace(&format!("--require {preload}"), "")
}

pub fn run_shim(program: &RealProgram, mut arguments: ArgumentList) -> io::Result<u8> {
    let hooks = PathBuf::from(env::var_os("PROOFMARK_NODE_HOOKS").unwrap_or_default());
    if !runs_tests(&arguments) || !has_reporters(&program.version(&["--version".into()])?) {
        // The check may have overwritten `NODE_OPTIONS`, as it must for Jest to load ES modules. If
        // so, add the preload again.
        let options = env::var("NODE_OPTIONS").unwrap_or_default();
        let preload = serde_json::to_string(&hooks.join("preload.cjs"))?;
        return match options.contains(&preload) {
            true => program.exec(),
            false => program
                .exec_with(&[("NODE_OPTIONS", format!("--require {preload} {options}").into())]),
        };
    }
    let mut command = program.command();
    command.arg(format!("--require={}", hooks.join("test-file.cjs").display()));
    let alone = read_trace()?.alone;
    if !alone.is_empty() {
        arguments.take_values(&["--test-name-pattern"]);
    }
    for test in alone {
        // Replace each special character with `.`, once for each UTF-16 unit, to avoid escaping it
        // in a JavaScript pattern.
        let plain = |it: char| {
            if it.is_ascii_alphanumeric() { it.into() } else { ".".repeat(it.len_utf16()) }
        };
        command.arg(format!(
            "--test-name-pattern=^{}$",
            test.name.chars().map(plain).collect::<String>()
        ));
    }
    // Node pairs reporters with destinations in order, starting with those in `NODE_OPTIONS`.
    let inherited = env::var("NODE_OPTIONS").unwrap_or_default();
    let inherited = ArgumentList(inherited.split_whitespace().map(String::from).collect());
    let given = |option| [&inherited, &arguments].iter().any(|words| words.has(&[option]));
    command.args((!given("--test-reporter")).then_some("--test-reporter=spec"));
    command.args(
        (!given("--test-reporter-destination")).then_some("--test-reporter-destination=stdout"),
    );
    command.arg(format!("--test-reporter={}", file_url(&hooks.join("test-reporter.cjs"))));
    // Our reporter prints nothing, so it does no harm if its destination is swapped with another's.
    Err(command.arg("--test-reporter-destination=stdout").args(&*arguments).exec())
}

/// Converts `path` to a `file:` URL. Node reads a reporter's path as a URL, in which `#`, `?` and
/// `%` are special.
fn file_url(path: &Path) -> String {
    let escaped = |&byte: &u8| match byte == b'/' || byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!(
        "file://{}",
        path.as_os_str().as_encoded_bytes().iter().map(escaped).collect::<String>()
    )
}

/// Whether the command has `--test`, or runs a file that defines tests with `node:test`.
fn runs_tests(arguments: &ArgumentList) -> bool {
    const TAKE_A_VALUE: [&str; 5] = ["-r", "--require", "--import", "--loader", "--env-file"];
    let mut words = arguments.clone();
    words.take_values(&TAKE_A_VALUE);
    words.take_values(&["--test-reporter", "--test-reporter-destination", "--test-name-pattern"]);
    let script = words.iter().position(|word| !word.starts_with('-')).unwrap_or(words.len());
    let defines_tests =
        |source: String| IMPORT.find(&source).is_some_and(|line| !RUN.is_match(line.as_str()));
    words[..script].iter().any(|word| word == "--test")
        || words
            .get(script)
            .filter(|path| Path::new(path).is_file())
            .is_some_and(|path| fs::read_to_string(path).is_ok_and(defines_tests))
}

/// Whether this version of Node tells reporters the file of each test, which it does from version
/// 20.
fn has_reporters(version: &str) -> bool {
    version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok())
        .is_some_and(|major: u32| major >= 20)
}
