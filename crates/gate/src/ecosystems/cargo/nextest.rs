//! Parses the output of `cargo nextest run`: a status line for each test, then the test's output,
//! indented.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use regex::Regex;

use super::libtest;
use super::targets::{CargoTarget, TargetSelector};
use crate::runners::shim::{CapturedOutput, ResultRecorder};
use crate::text::pattern;
use crate::{TestResult, TestStatus};

static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^( *(?:TRY \d+ )?[A-Z][A-Z0-9 +/-]*) \[[^\]]*\] (?:\([^)]*\) )? *(\S+) +(.+)$")
});
/// Matches the summary of a complete run only. An interrupted run says `3/5 tests run`.
static WHOLE_SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^     Summary \[[^\]]*\] +(\d+) tests? run"));

/// Records each test's result. Returns false if no test could run because the build failed.
pub fn record(
    captured: &CapturedOutput,
    targets: &[CargoTarget],
    recorder: &mut ResultRecorder,
) -> io::Result<bool> {
    let lines = &captured.lines;
    if !lines.iter().any(|line| line.starts_with("    Starting ")) {
        return Ok(false);
    }
    // If nextest retries a test, the last result is kept.
    let mut results = BTreeMap::new();
    for section in lines.chunk_by(|_, next| status_line(next, targets).is_none()) {
        let Some((word, target, name)) = status_line(&section[0], targets) else { continue };
        let printed = section[1..].iter().take_while(|line| !line.starts_with('─'));
        let printed: Vec<_> = printed.map(|line| line.trim_start_matches("    ").into()).collect();
        if let Some((status, message)) = parse_status(word, &printed) {
            let result = TestResult::new(status, libtest::id_of(&target.file, name), &message);
            results.insert(format!("{}::{name}", target.file), result);
        }
    }
    let ran = results.values().filter(|result| result.status != TestStatus::Skipped).count();
    let total = lines.iter().rev().find_map(|line| WHOLE_SUMMARY.captures(line)?[1].parse().ok());
    if total.is_none_or(|total: usize| total > ran) {
        recorder.mark_incomplete();
    }
    results.into_iter().try_for_each(|(id, result)| recorder.result(&id, result))?;
    Ok(true)
}

/// Parses a status line into its status word, target and test name.
fn status_line<'a>(
    line: &'a str,
    targets: &'a [CargoTarget],
) -> Option<(&'a str, &'a CargoTarget, &'a str)> {
    /// The column at which a status word ends. The output of a nested nextest run is indented
    /// further.
    const STATUS_ENDS: usize = 12;
    let (_, [status, binary, name]) = STATUS.captures(line)?.extract();
    let target = targets.iter().find(|target| binary_id(target).as_deref() == Some(binary))?;
    (status.len() <= STATUS_ENDS).then_some((status.rsplit(' ').next()?, target, name))
}

fn binary_id(CargoTarget { package, selector, .. }: &CargoTarget) -> Option<String> {
    match selector {
        TargetSelector::Lib => Some(package.clone()),
        TargetSelector::Named { kind, name } if kind == "test" => {
            Some(format!("{package}::{name}"))
        }
        TargetSelector::Named { kind, name } => Some(format!("{package}::{kind}/{name}")),
        TargetSelector::Doc => None,
    }
}

/// The status and message for a status `word`. `None` if the word means that the test is still
/// running.
fn parse_status(word: &str, printed: &[String]) -> Option<(TestStatus, String)> {
    // Nextest goes by the exit status alone, so a test that calls `exit(0)` would seem to pass.
    let exited_early = printed.iter().any(|line| line == "running 1 test")
        && !printed.iter().any(|line| line.contains("test result: "));
    match word {
        "START" | "SLOW" | "TERMINATING" | "TRMNTG" => None,
        "SKIP" => Some((TestStatus::Skipped, String::new())),
        "PASS" | "LEAK" if exited_early => {
            Some((TestStatus::Failed, "the test ended its process before it finished".into()))
        }
        "PASS" | "LEAK" => Some((TestStatus::Passed, String::new())),
        _ => Some((TestStatus::Failed, libtest::explain(&printed.join("\n")))),
    }
}
