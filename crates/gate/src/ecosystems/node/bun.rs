//! The `bun` shim: runs `bun test` and records the results.

use std::io::{self, Write};

use crate::runners::shim::{ArgumentList, JunitRun, RealProgram};
use crate::{TestId, TestResult, TestStatus};

pub fn run_shim(
    program: &RealProgram,
    mut arguments: ArgumentList,
    shown: &mut dyn Write,
) -> io::Result<u8> {
    let version = || program.version(&["--version".into()]);
    if arguments.first().is_none_or(|it| it != "test") || arguments.has(&["--help", "-h"]) {
        return program.exec();
    }
    let folder = tempfile::tempdir()?;
    let report = arguments
        .take_values(&["--reporter-outfile"])
        .pop()
        .map_or(folder.path().join("report"), Into::into);
    arguments.take_values(&["--reporter"]);
    arguments.take_flag(&["--bail"]);
    let mut command = program.command();
    command
        .args(&*arguments)
        .args(["--reporter=junit", "--reporter-outfile"])
        .arg(&report)
        .env("NO_COLOR", "1");
    let mut run = JunitRun::of("bun", version()?, command, &report, shown)?;

    // The report has neither the files that do not load nor any message. Both are in the output,
    // where each file has a heading and each failure's text comes before its `(fail)` line.
    let lines = std::mem::take(&mut run.output.lines);
    let heading = |line: &str| {
        line.trim_start_matches("::group::")
            .strip_suffix(':')
            .filter(|it| std::path::Path::new(it).is_file())
            .map(String::from)
    };
    for section in lines.chunk_by(|_, next| heading(next).is_none()) {
        let Some(file) = heading(&section[0]) else { continue };
        let cases = run.cases_mut().iter_mut().filter(|it| it.file.as_ref() == Some(&file));
        let failures = section.split_inclusive(|line| line.starts_with("(fail) "));
        for (case, lines) in cases.filter(|it| it.result.status == TestStatus::Failed).zip(failures)
        {
            case.result = TestResult::new(TestStatus::Failed, TestId::default(), &explain(lines));
        }
        if let Some(at) = section.iter().position(|line| line.starts_with("# Unhandled error")) {
            run.unloaded(&file, &explain(&section[at..]))?;
        }
    }
    run.finish(|case| {
        // The two outermost elements are the whole run and the file.
        let suite = case.suites.iter().skip(2).cloned().collect();
        TestId { file: case.file.clone(), suite, name: case.name.clone(), case: None }
    })
}

/// The line that names the error, then all of `lines`.
fn explain(lines: &[String]) -> String {
    let error = lines.iter().find(|line| {
        line.split_once(':')
            .is_some_and(|(start, _)| !start.contains(' ') && start.ends_with("rror"))
    });
    Vec::from_iter(error.into_iter().chain(lines).map(String::as_str)).join("\n")
}
