//! Gets per-test results out of whatever test runners a check starts.
//!
//! The check's command runs as written. Hooks reach its runners through the environment, so they
//! also work behind a wrapper. They read these variables:
//!
//! - `PROOFMARK_ROOT`: the workspace, which ids and files are relative to.
//! - `PROOFMARK_REPORTS`: the folder to report to.
//! - `PROOFMARK_SCOPE`: a file with a [`Scope`] as JSON. A hook may run more than that.
//! - `PROOFMARK_KEEP_GOING`: if not empty, a runner that has reported failures exits 0.
//! - `PROOFMARK_OLD_TESTS`: if not empty, the tree has the base's tests, so a file that the command
//!   names may not exist yet.
//! - `PROOFMARK_INSIDE_RUNNER`: set by a hook, so that runners started by tests do not report.

mod python;
mod records;

use std::fs;
use std::path::{Path, PathBuf};

use proofmark_exec::Job;
use proofmark_repo::Workspace;

use crate::error::At;
use crate::{Check, Error, Report, Result, Scope, Status, TestResult, Trial};

/// The most that one report file may hold.
const LARGEST_REPORT: u64 = 64 << 20;

/// One check, made ready to report.
pub struct Instrumented {
    pub job: Job,
    reports: PathBuf,
}

impl Instrumented {
    /// `command` is the check's, as it is to run in this workspace.
    pub fn new(
        workspace: &Workspace,
        trial: Trial,
        check: &Check,
        command: &str,
        scope: &Scope,
    ) -> Result<Self> {
        let scratch = workspace.sandbox().scratch();
        let folder = tempfile::tempdir_in(scratch).at(scratch)?.keep();
        let (reports, scope_file) = (folder.join("reports"), folder.join("scope.json"));
        fs::create_dir(&reports).at(&reports)?;
        fs::write(&scope_file, serde_json::to_vec(scope).at(&scope_file)?).at(&scope_file)?;

        let python = python::Hook::install(workspace, &folder)?;
        let keep_going = !check.must_pass && is_wrapper(command);
        let old_tests = matches!(trial, Trial::Base | Trial::Held);
        let job = Job::shell(in_folder(&check.folder, &python::keep_on_path(command)))
            .env("PROOFMARK_ROOT", workspace.sandbox().root())
            .env("PROOFMARK_REPORTS", &reports)
            .env("PROOFMARK_SCOPE", scope_file)
            .env("PROOFMARK_KEEP_GOING", if keep_going { "1" } else { "" })
            .env("PROOFMARK_OLD_TESTS", if old_tests { "1" } else { "" })
            .env("PROOFMARK_INSIDE_RUNNER", "");
        Ok(Self { job: python.attach(job), reports })
    }

    /// What the runners reported, if there were any.
    pub fn report(&self) -> Result<Option<Report>> {
        let entries = fs::read_dir(&self.reports).at(&self.reports)?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let mut merged: Option<Report> = None;
        for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "jsonl")) {
            let report = read(file).and_then(|content| records::parse(&content));
            let name = file.file_name().unwrap_or_default().display().to_string();
            let report = report.map_err(|problem| Error::Report { name, problem })?;
            merged.get_or_insert(Report { complete: true, ..Report::default() }).absorb(report);
        }
        Ok(merged)
    }
}

fn read(file: &Path) -> std::result::Result<Vec<u8>, String> {
    match file.symlink_metadata().map_err(|error| error.to_string())? {
        found if !found.is_file() => Err("it is not a regular file".into()),
        found if found.len() > LARGEST_REPORT => {
            Err(format!("it is over the limit of {} MiB", LARGEST_REPORT >> 20))
        }
        _ => fs::read(file).map_err(|error| error.to_string()),
    }
}

fn in_folder(folder: &str, command: &str) -> String {
    match folder {
        "" => command.to_owned(),
        _ => format!("cd './{}' || exit\n{command}", folder.replace('\'', r"'\''")),
    }
}

/// Whether more may follow a runner. If so, one old failure must not stop the rest from running.
fn is_wrapper(command: &str) -> bool {
    const RUNNERS: [&str; 5] = ["pytest", "py.test", "unittest", "runtests.py", "manage.py"];
    let mut programs = command.split_whitespace().filter_map(|word| word.rsplit('/').next());
    command.replace(">&", "").contains([';', '&', '|', '\n'])
        || !programs.any(|program| RUNNERS.contains(&program))
}

impl Report {
    /// Keeps the worse result of a test that is reported twice.
    fn add(&mut self, id: String, result: TestResult) {
        let known: Option<Status> = self.tests.get(&id).map(|known| known.status);
        if known < Some(result.status) {
            self.tests.insert(id, result);
        }
    }

    fn absorb(&mut self, other: Self) {
        self.runners.extend(other.runners);
        self.complete &= other.complete;
        self.exit_withheld |= other.exit_withheld;
        other.tests.into_iter().for_each(|(id, result)| self.add(id, result));
    }
}
