//! The part that is common to the shims of runners which can be asked for JUnit XML.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::{CapturedOutput, JunitCase, ResultRecorder};
use crate::runners::junit::cases;
use crate::{TestId, TestResult, TestStatus};

/// A finished run of such a runner.
pub struct JunitRun {
    recorder: ResultRecorder,
    pub output: CapturedOutput,
    /// `None` if the runner ended without a whole report.
    cases: Option<Vec<JunitCase>>,
}

impl JunitRun {
    /// Runs `command`, which writes its report to `report`.
    pub fn of(
        runner: &str,
        version: String,
        command: Command,
        report: &Path,
        shown: &mut dyn Write,
    ) -> io::Result<Self> {
        let recorder = ResultRecorder::start(runner, version)?;
        let _ = fs::remove_file(report);
        let output = CapturedOutput::of(command, |line| writeln!(shown, "{line}"))?;
        let xml = fs::read(report).unwrap_or_default();
        let cases = cases::parse(&String::from_utf8_lossy(&xml)).ok().flatten();
        Ok(Self { recorder, output, cases })
    }

    pub fn cases_mut(&mut self) -> &mut [JunitCase] {
        self.cases.as_deref_mut().unwrap_or_default()
    }

    /// Records a test file that did not load, which such reports leave out.
    pub fn unloaded(&mut self, file: &str, message: &str) -> io::Result<()> {
        let file = self.in_repository(file)?;
        self.recorder
            .result(&file, TestResult::new(TestStatus::Unloaded, TestId::of_file(&file), message))
    }

    /// Records each case under the id that `identify` gives it, with its file as the runner names
    /// it. Returns the status for the shim to exit with.
    pub fn finish(mut self, identify: impl Fn(&JunitCase) -> TestId) -> io::Result<u8> {
        let Some(cases) = self.cases.take() else {
            self.recorder.mark_incomplete();
            return self.recorder.end(self.output.status);
        };
        let mut times_seen: HashMap<String, usize> = HashMap::new();
        for case in cases {
            let mut id = identify(&case);
            id.file = id.file.map(|it| self.in_repository(&it)).transpose()?;
            let parts = id.file.iter().chain(&id.suite).chain([&id.name]).map(String::as_str);
            let label = Vec::from_iter(parts).join("::");
            let times = times_seen.entry(format!("{label} {:?}", id.case)).or_default();
            *times += 1;
            if *times > 1 {
                id.case =
                    Some(format!("{}{times}", id.case.map(|it| it + " ").unwrap_or_default()));
            }
            let label = label + &id.case.as_ref().map(|it| format!("[{it}]")).unwrap_or_default();
            self.recorder.result(&label, TestResult { id, ..case.result })?;
        }
        self.recorder.end(self.output.status)
    }

    fn in_repository(&self, file: &str) -> io::Result<String> {
        Ok(self.recorder.relative(&env::current_dir()?.join(file.trim_start_matches("./"))))
    }
}
