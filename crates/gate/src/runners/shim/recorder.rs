//! Writes a test runner's results from a shim, in the format that `records` parses.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::runners::records::HookRecord;
use crate::runners::trace::{CoverageHit, Regions, TraceRequest, points_that_ran};
use crate::{TestResult, TestScope, TestStatus};

/// Writes the results and coverage of one run of a test runner.
pub struct ResultRecorder {
    pub scope: TestScope,
    pub trace: TraceRequest,
    hits: PathBuf,
    root: PathBuf,
    file: File,
    failed: bool,
    complete: bool,
}

impl ResultRecorder {
    pub fn start(runner: &str, version: String) -> io::Result<Self> {
        let name = format!("{runner}-{:016x}.jsonl", fastrand::u64(..));
        let mut recorder = Self {
            scope: serde_json::from_slice(&fs::read(variable("PROOFMARK_SCOPE"))?)?,
            trace: read_trace()?,
            hits: variable("PROOFMARK_REPORTS").join(&name).with_extension("hits"),
            root: variable("PROOFMARK_ROOT").canonicalize()?,
            file: File::create_new(variable("PROOFMARK_REPORTS").join(name))?,
            failed: false,
            complete: true,
        };
        recorder
            .write(&HookRecord::Start { versions: BTreeMap::from([(runner.into(), version)]) })?;
        Ok(recorder)
    }

    /// Whether the tree has the base's tests, in which case the command may name a test that does
    /// not exist yet.
    pub fn has_old_tests(&self) -> bool {
        is_set("PROOFMARK_OLD_TESTS")
    }

    /// `path` relative to the repository's root. The root itself is `.`.
    pub fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy() {
            inside if inside.is_empty() => ".".into(),
            inside => inside.into_owned(),
        }
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.root.join(path)
    }

    /// The files with this extension whose coverage is wanted.
    pub fn traced_files(&self, extension: &str) -> impl Iterator<Item = &str> {
        let paths = self.trace.files.keys().map(String::as_str);
        paths.filter(move |path| Path::new(path).extension().is_some_and(|it| it == extension))
    }

    /// Records which points of a traced file ran.
    pub fn covered(&self, path: &str, regions: &Regions) -> io::Result<()> {
        let ran = points_that_ran(self.trace.files.get(path).map_or(&[], Vec::as_slice), regions);
        let mut file = File::options().create(true).append(true).open(&self.hits)?;
        for point in [None].into_iter().chain(ran.into_iter().map(Some)) {
            let hit = CoverageHit { file: path.into(), point, test: None };
            file.write_all((serde_json::to_string(&hit)? + "\n").as_bytes())?;
        }
        Ok(())
    }

    pub fn result(&mut self, label: &str, mut result: TestResult) -> io::Result<()> {
        self.failed |= result.status > TestStatus::Passed;
        let root = format!("{}/", self.root.display());
        result.message = result.message.replace(&root, "");
        result.id.case = result.id.case.map(|case| case.replace(&root, ""));
        self.write(&HookRecord::Result { label: label.replace(&root, ""), result })
    }

    pub fn has_failure(&self) -> bool {
        self.failed
    }

    pub fn mark_incomplete(&mut self) {
        self.complete = false;
    }

    /// Writes the final record. Given the runner's exit status, returns the status that the shim
    /// should exit with.
    pub fn end(mut self, status: u8) -> io::Result<u8> {
        let exit_withheld = is_set("PROOFMARK_KEEP_GOING") && self.failed && self.complete;
        self.write(&HookRecord::End {
            complete: self.complete,
            exit_withheld,
            fails_otherwise: false,
        })?;
        Ok(if exit_withheld { 0 } else { status })
    }

    fn write(&mut self, record: &HookRecord) -> io::Result<()> {
        self.file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }
}

pub fn read_trace() -> io::Result<TraceRequest> {
    Ok(serde_json::from_slice(&fs::read(variable("PROOFMARK_TRACE"))?)?)
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).map(PathBuf::from).unwrap_or_default()
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
