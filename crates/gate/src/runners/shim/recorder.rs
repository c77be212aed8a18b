//! Writes one runner's results as the lines that `records` reads.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::runners::records::Record;
use crate::{Scope, Status, TestResult};

pub struct Recorder {
    pub scope: Scope,
    root: PathBuf,
    file: File,
    failed: bool,
    complete: bool,
}

impl Recorder {
    pub fn start(runner: &str, version: String) -> io::Result<Self> {
        let variable = |name| env::var_os(name).map(PathBuf::from).unwrap_or_default();
        let name = format!("{runner}-{:016x}.jsonl", fastrand::u64(..));
        let mut recorder = Self {
            scope: serde_json::from_slice(&fs::read(variable("PROOFMARK_SCOPE"))?)?,
            root: variable("PROOFMARK_ROOT").canonicalize()?,
            file: File::create_new(variable("PROOFMARK_REPORTS").join(name))?,
            failed: false,
            complete: true,
        };
        recorder.write(&Record::Start { versions: BTreeMap::from([(runner.into(), version)]) })?;
        Ok(recorder)
    }

    /// Whether the tree has the base's tests, so that the command may name one that is to come.
    pub fn has_old_tests(&self) -> bool {
        is_set("PROOFMARK_OLD_TESTS")
    }

    /// From the repository's root, which is itself `.`.
    pub fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy() {
            inside if inside.is_empty() => ".".into(),
            inside => inside.into_owned(),
        }
    }

    pub fn result(&mut self, id: &str, mut result: TestResult) -> io::Result<()> {
        self.failed |= result.status > Status::Passed;
        let root = format!("{}/", self.root.display());
        result.message = result.message.replace(&root, "");
        self.write(&Record::Result { id: id.replace(&root, ""), result })
    }

    pub fn cut_short(&mut self) {
        self.complete = false;
    }

    /// Returns the status to exit with, given the runner's own.
    pub fn end(mut self, status: u8) -> io::Result<u8> {
        let exit_withheld = is_set("PROOFMARK_KEEP_GOING") && self.failed && self.complete;
        self.write(&Record::End { complete: self.complete, exit_withheld })?;
        Ok(if exit_withheld { 0 } else { status })
    }

    fn write(&mut self, record: &Record) -> io::Result<()> {
        self.file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
