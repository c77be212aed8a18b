//! Answers the scope "all tests but these" by listing a project's tests, without running any.

use std::io::{self, Write};

use super::invocation::CargoInvocation;
use super::libtest::{self, HarnessTest};
use super::targets::CargoTarget;
use super::test_output::{self, TargetOutput};
use crate::runners::shim::{CapturedOutput, RealProgram, ResultRecorder};
use crate::{TestResult, TestScope, TestStatus};

/// Records the ignored tests as skipped. If any other test is in the scope, the run is marked as
/// incomplete, and the gate then runs all tests. Returns Cargo's exit status.
pub fn run(
    program: &RealProgram,
    invocation: &CargoInvocation,
    targets: &[CargoTarget],
    recorder: &mut ResultRecorder,
    output: &mut dyn Write,
) -> io::Result<u8> {
    let TestScope::Except(left_out) = recorder.scope.clone() else { return Ok(0) };
    let mut list = |options: &[&str]| {
        let mut command = invocation.command(program, &invocation.packages, &invocation.targets);
        command.args((!invocation.has_harness_arguments()).then_some("--")).args(options);
        CapturedOutput::of(command, |line| {
            if test_output::is_message(line) { Ok(()) } else { writeln!(output, "{line}") }
        })
    };
    let all = list(&["--list"])?;
    let Some(sections) = test_output::sections(&all, targets, recorder) else {
        recorder.mark_incomplete();
        return Ok(all.status);
    };
    let mut wanted = Vec::new();
    for section in &sections {
        let mut tests = listed(section);
        if section.is_doc {
            test_output::number_doctests(&mut tests);
        }
        tests.retain(|test| !left_out.contains(&format!("{}::{}", section.file, test.name)));
        wanted.extend(tests.into_iter().map(|test| (&section.file, test)));
    }
    if wanted.is_empty() {
        return Ok(all.status);
    }
    let ignored = list(&["--list", "--ignored"])?;
    let ignored = test_output::sections(&ignored, targets, recorder).unwrap_or_default();
    for (file, test) in wanted {
        let mut names = ignored.iter().filter(|it| it.file == *file).flat_map(listed);
        if names.any(|it| it.output == test.output) {
            let result =
                TestResult::new(TestStatus::Skipped, libtest::id_of(file, &test.name), "ignored");
            recorder.result(&format!("{file}::{}", test.name), result)?;
        } else {
            recorder.mark_incomplete();
        }
    }
    Ok(all.status)
}

/// The tests that a target lists. Each has its line as its output, since a doctest gets a new name.
fn listed(section: &TargetOutput) -> Vec<HarnessTest> {
    let test = |line: &String| {
        let name = line.strip_suffix(": test").or(line.strip_suffix(": benchmark"))?.into();
        Some(HarnessTest { name, status: TestStatus::Skipped, output: line.clone() })
    };
    section.lines.iter().filter_map(test).collect()
}
