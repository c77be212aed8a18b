//! The `ctest` and `meson` shims, which record each registered test's result.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::runners::shim::{ArgumentList, JunitCase, JunitRun, RealProgram};
use crate::{TestId, TestResult, TestStatus};

/// The first version of CTest that writes JUnit XML.
const JUNIT_SINCE: [u32; 2] = [3, 21];

pub fn ctest(
    program: &RealProgram,
    mut arguments: ArgumentList,
    shown: &mut dyn Write,
) -> io::Result<u8> {
    let version = program.version(&["--version".into()])?;
    let is_old =
        Vec::from_iter(version.split('.').flat_map(str::parse::<u32>))[..] < JUNIT_SINCE[..];
    if is_old
        || arguments.has(&[
            "-N",
            "--show-only",
            "--version",
            "--help",
            "-S",
            "--build-and-test",
            "--output-junit",
        ])
    {
        return program.exec();
    }
    arguments.take_flag(&["--stop-on-failure"]);
    let folder = tempfile::tempdir()?;
    let (report, mut command) = (folder.path().join("report"), program.command());
    command.args(&*arguments).arg("--output-junit").arg(&report);
    let mut run = JunitRun::of("ctest", version, command, &report, shown)?;
    explain_segfaults(&mut run, "***Exception: SegFault");
    run.finish(|case| TestId { name: case.name.clone(), ..TestId::default() })
}

pub fn meson(
    program: &RealProgram,
    mut arguments: ArgumentList,
    shown: &mut dyn Write,
) -> io::Result<u8> {
    if arguments.first().is_none_or(|it| it != "test")
        || arguments.has(&["--list", "--help", "-h", "--logbase", "--setup"])
    {
        return program.exec();
    }
    arguments.take_values(&["--maxfail"]);
    let build = arguments.values(&["-C"]).pop().map_or(PathBuf::from("."), PathBuf::from);
    let (report, mut command) =
        (build.join(Path::new("meson-logs/testlog.junit.xml")), program.command());
    command.args(&*arguments);
    let mut run =
        JunitRun::of("meson", program.version(&["--version".into()])?, command, &report, shown)?;
    explain_segfaults(&mut run, "SIGSEGV");
    run.finish(|JunitCase { name, suites, .. }| {
        // A TAP or GoogleTest program is a suite of its own, named `project.program`.
        let program = suites.last().and_then(|it| it.split_once('.')).map(|it| it.1.to_owned());
        let name = name.rsplit(" / ").next().unwrap_or(name).into();
        TestId { suite: Vec::from_iter(program), name, ..TestId::default() }
    })
}

/// Gives a reason to each test that the runner's output shows with `mark`. The report has none.
fn explain_segfaults(run: &mut JunitRun, mark: &str) {
    let lines = Vec::from_iter(run.output.lines.iter().filter(|it| it.contains(mark)).cloned());
    for case in run.cases_mut().iter_mut().filter(|it| it.result.status == TestStatus::Failed) {
        if lines.iter().any(|line| line.contains(&format!(" {} ", case.name))) {
            let message = format!("{}\n{}", TestResult::SEGFAULT, case.result.message);
            case.result = TestResult::new(TestStatus::Failed, TestId::default(), &message);
        }
    }
}
