//! Parses the output of `cargo test`: the build's JSON messages, then each target's output in turn.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::libtest::{self, HarnessTest};
use super::targets::{CargoTarget, TargetSelector};
use crate::runners::shim::{CapturedOutput, ResultRecorder};
use crate::text::pattern;
use crate::{TestResult, TestStatus};

/// Matches the line that starts a target's output. It is not anchored at the start, since a test
/// that exits leaves the previous line unfinished.
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"   (?:  Running .+ \((?<program>.+)\)|Doc-tests (?<crate>\S+))$"));
static DOCTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^.+? - (?:(?<item>.+) )?\(line (?<line>\d+)\)"));

/// Cargo's JSON message that it has built an executable.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    target: ArtifactTarget,
}

#[derive(Deserialize)]
struct ArtifactTarget {
    src_path: PathBuf,
}

/// Whether the line is one of the JSON messages that our shim added, and so is not shown to the
/// user.
pub fn is_message(line: &str) -> bool {
    line.starts_with(r#"{"reason":"#)
}

/// Records each test's result. Returns false if no test could run because the build failed.
pub fn record(
    captured: &CapturedOutput,
    targets: &[CargoTarget],
    recorder: &mut ResultRecorder,
) -> io::Result<bool> {
    let Some(sections) = sections(captured, targets, recorder) else { return Ok(false) };
    sections.iter().try_for_each(|it| record_target(it, recorder)).map(|()| true)
}

/// The output of one target's tests, or of one library's doctests.
pub struct TargetOutput<'a> {
    /// The target's root file.
    pub file: String,
    pub is_doc: bool,
    pub lines: &'a [String],
}

/// Splits Cargo's output by target. `None` if the build failed.
pub fn sections<'a>(
    captured: &'a CapturedOutput,
    targets: &[CargoTarget],
    recorder: &ResultRecorder,
) -> Option<Vec<TargetOutput<'a>>> {
    let is_built = |line: &String| line.starts_with(r#"{"reason":"build-finished","success":true"#);
    let built = captured.lines.iter().position(is_built)?;
    let (build, run) = captured.lines.split_at(built);
    let artifacts = build.iter().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let sources: HashMap<_, _> = artifacts
        .filter_map(|it| {
            Some((it.executable.file_name()?.to_owned(), recorder.relative(&it.target.src_path)))
        })
        .collect();
    let heading = |line: &str| {
        let found = HEADING.captures(line)?;
        if let Some(program) = found.name("program") {
            return Some((sources.get(Path::new(program.as_str()).file_name()?)?, false));
        }
        let name = found["crate"].replace('-', "_");
        let target =
            targets.iter().find(|it| it.selector == TargetSelector::Doc && it.crate_name == name);
        Some((&target?.file, true))
    };
    let section = |lines: &'a [String]| {
        heading(&lines[0]).map(|(file, is_doc)| TargetOutput {
            file: file.clone(),
            is_doc,
            lines: &lines[1..],
        })
    };
    Some(run.chunk_by(|_, next| heading(next).is_none()).filter_map(section).collect())
}

fn record_target(
    &TargetOutput { ref file, is_doc, lines }: &TargetOutput,
    recorder: &mut ResultRecorder,
) -> io::Result<()> {
    let failed = lines.iter().any(|line| line.contains("test failed, to rerun pass"));
    let Some(mut suite) = libtest::parse(lines) else {
        // With `harness = false`, the whole program is one test.
        let status = if failed { TestStatus::Failed } else { TestStatus::Passed };
        let name = if is_doc { "doc[0]" } else { "main" };
        let result = TestResult::new(status, libtest::id_of(file, name), lines.join("\n").trim());
        return recorder.result(&format!("{file}::{name}"), result);
    };
    if !suite.complete || failed && suite.tests.iter().all(|test| test.status != TestStatus::Failed)
    {
        recorder.mark_incomplete();
    }
    if is_doc {
        number_doctests(&mut suite.tests);
    }
    suite.tests.iter().try_for_each(|test| {
        let result = TestResult::new(
            test.status,
            libtest::id_of(file, &test.name),
            &libtest::explain(&test.output),
        );
        recorder.result(&format!("{file}::{}", test.name), result)
    })
}

/// Renames each doctest after its item and its position among that item's examples, since its line
/// number changes with any edit. All doctests are cases of one test, so that one can be followed
/// when its item is renamed.
pub fn number_doctests(tests: &mut [HarnessTest]) {
    let place = |test: &HarnessTest| {
        let found = DOCTEST.captures(&test.name)?;
        let item = found.name("item").map(|item| format!("{} ", item.as_str()));
        Some((item.unwrap_or_default(), found["line"].parse::<u64>().ok()?))
    };
    tests.sort_by_cached_key(place);
    let mut seen: HashMap<String, usize> = HashMap::new();
    for test in tests {
        let Some((item, _)) = place(test) else { continue };
        let count = seen.entry(item.clone()).or_default();
        *count += 1;
        test.name = format!("doc[{item}{count}]");
    }
}
