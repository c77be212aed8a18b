//! Gets per-test results from whichever test runners a check starts.
//!
//! This module is the part that all runners share. To support a new runner, see
//! `ecosystems/mod.rs`.
//!
//! The check's command runs as written. Our hooks reach its runners through the environment, so
//! they also work behind a wrapper such as `make`. A hook writes the lines that `records`
//! describes, and reads these variables:
//!
//! - `PROOFMARK_ROOT`: the workspace, which test ids and files are relative to.
//! - `PROOFMARK_REPORTS`: the folder to write results to.
//! - `PROOFMARK_SCOPE`: a file with a [`TestScope`] as JSON. A hook may run more tests than that.
//! - `PROOFMARK_TRACE`: a file with a [`TraceRequest`] as JSON, which says what coverage is wanted.
//! - `PROOFMARK_KEEP_GOING`: if not empty, a runner that has reported failures exits 0.
//! - `PROOFMARK_OLD_TESTS`: if not empty, the tree has the base's tests, so a file that the command
//!   names may not exist yet.
//! - `PROOFMARK_INSIDE_RUNNER`: set by a hook, so that runners started by tests do not report.
//!
//! The results of a runner that has no hook are read from the JUnit XML that it writes.

mod junit;
mod records;
pub mod shim;
mod thresholds;
pub mod trace;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proofmark_exec::{Cancel, Exit, Job, Sandbox, SandboxHost};
use proofmark_repo::Workspace;
use regex::Regex;

use crate::error::PathContext;
use crate::text::{pattern, quoted};
use crate::{
    Check, Error, Result, TestId, TestReport, TestResult, TestScope, TestStatus, ecosystems,
};
pub use shim::{SHIM_ARGUMENT, run_shim};
use trace::{CoverageHits, TraceRequest};

/// The size limit of one report file, in bytes.
const LARGEST_REPORT: u64 = 64 << 20;

/// The input for one run of one check.
pub struct CheckRequest<'a> {
    pub check: &'a Check,
    /// The check's command, with its placeholder and paths adjusted for this workspace.
    pub command: String,
    pub scope: &'a TestScope,
    pub trace: TraceRequest,
    pub has_old_tests: bool,
}

/// What an ecosystem needs in order to install its hooks for one run of a check.
pub struct HookInstaller<'a> {
    pub workspace: &'a Workspace<'a>,
    pub trace: &'a TraceRequest,
    pub scope: &'a TestScope,
    /// Whether the check must exit 0, so that no runner may be told to ignore failing tests.
    pub must_pass: bool,
    folder: &'a Path,
}

impl HookInstaller<'_> {
    pub fn sandbox(&self) -> &Sandbox {
        self.workspace.sandbox()
    }

    /// Writes `files` (name and content) to a new folder that the check can read, and returns its
    /// path.
    pub fn write(&self, name: &str, files: &[(&str, &str)]) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        fs::create_dir(&folder).at(&folder)?;
        files
            .iter()
            .try_for_each(|(name, content)| fs::write(folder.join(name), content))
            .at(&folder)?;
        Ok(folder)
    }
}

/// A check's job with all hooks installed, and the means to read its results once it has run.
pub struct InstrumentedCheck {
    pub job: Job,
    reports: PathBuf,
    is_wrapper: bool,
    must_pass: bool,
    junit: junit::ReportFinder,
}

impl InstrumentedCheck {
    pub fn new(host: &SandboxHost, workspace: &Workspace, request: &CheckRequest) -> Result<Self> {
        let CheckRequest { check, command, scope, trace, has_old_tests } = request;
        let scratch = workspace.sandbox().scratch();
        let folder = tempfile::tempdir_in(scratch).at(scratch)?.keep();
        let [reports, scope_file, trace_file] =
            ["reports", "scope.json", "trace.json"].map(|it| folder.join(it));
        fs::create_dir(&reports).at(&reports)?;
        fs::write(&scope_file, serde_json::to_vec(scope).at(&scope_file)?).at(&scope_file)?;
        fs::write(&trace_file, serde_json::to_vec(trace).at(&trace_file)?).at(&trace_file)?;

        let is_wrapper = is_wrapper(command);
        let keep_going = is_wrapper && !check.must_pass;
        let rewritten =
            ecosystems::ALL.iter().fold(command.clone(), |command, it| it.rewrite(command));
        let job = Job::shell(in_folder(&check.folder, &rewritten))
            .env("PROOFMARK_ROOT", workspace.sandbox().cwd())
            .env("PROOFMARK_REPORTS", &reports)
            .env("PROOFMARK_SCOPE", scope_file)
            .env("PROOFMARK_TRACE", trace_file)
            .env("PROOFMARK_KEEP_GOING", if keep_going { "1" } else { "" })
            .env("PROOFMARK_OLD_TESTS", if *has_old_tests { "1" } else { "" })
            .env("PROOFMARK_INSIDE_RUNNER", "");
        let hooks =
            HookInstaller { workspace, trace, scope, must_pass: check.must_pass, folder: &folder };
        let job = ecosystems::ALL.iter().try_fold(job, |job, it| it.instrument(job, &hooks))?;
        let shadowed: Vec<_> =
            ecosystems::ALL.iter().flat_map(|it| it.shims(is_wrapper)).copied().collect();
        let job =
            shim::install(job, workspace.sandbox(), host.program_inside(), &folder, &shadowed)?;
        Ok(Self {
            job,
            reports,
            is_wrapper,
            must_pass: check.must_pass,
            junit: junit::ReportFinder::start(&folder, command)?,
        })
    }

    /// The changed statements that ran, as the hooks recorded them.
    pub fn hits(&self) -> Result<CoverageHits> {
        let mut hits = CoverageHits::default();
        // A coverage file that cannot be read is skipped, which leaves its source files untraced.
        self.written("hits")?
            .iter()
            .flat_map(|file| read(file))
            .for_each(|content| hits.read(&content));
        Ok(hits)
    }

    /// The merged results of all test runners, if any reported, and the paths of the JUnit files
    /// that were found.
    pub fn report(
        &self,
        sandbox: &Sandbox,
        exit: Exit,
        log: &str,
        cancel: &Cancel,
    ) -> Result<(Option<TestReport>, Vec<String>)> {
        let mut hooked = self.hooked()?;
        if let Some(report) = hooked.as_mut().filter(|it| it.counts().failed > 0) {
            // A missed threshold with a figure is more useful than a hook's bare "something else
            // failed".
            let unmet = thresholds::shortfalls(log);
            report.shortfalls = if unmet.is_empty() { report.shortfalls.clone() } else { unmet };
        }
        if exit == Exit::TimedOut || hooked.is_some() && !self.is_wrapper && !self.junit.is_named()
        {
            return Ok((hooked, Vec::new()));
        }
        let (files, mut reports): (Vec<_>, Vec<_>) =
            self.junit.reports(sandbox, cancel)?.into_iter().unzip();
        for (file, report) in files.iter().zip(&mut reports).filter(|_| !self.must_pass) {
            report.exit_withheld = report.counts().failed > 0
                && exit.success()
                && ecosystems::ALL.iter().any(|it| it.withholds_exit(file.as_ref()));
        }
        if let Some(hooked) = &hooked {
            reports.retain(|report| self.is_wrapper && !junit::repeats(report, hooked));
        }
        let merged = hooked.into_iter().chain(reports).reduce(|mut all, report| {
            all.merge(report);
            all
        });
        Ok((merged, files))
    }

    /// The files with this extension that the hooks wrote.
    fn written(&self, extension: &str) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.reports).at(&self.reports)?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|it| it == extension));
        files.sort();
        Ok(files)
    }

    fn hooked(&self) -> Result<Option<TestReport>> {
        let mut merged: Option<TestReport> = None;
        for file in &self.written("jsonl")? {
            let report = read(file).and_then(|content| records::parse(&content));
            let name = file.file_name().unwrap_or_default().display().to_string();
            let report = report.map_err(|problem| Error::Report { name, problem })?;
            merged
                .get_or_insert(TestReport { complete: true, ..TestReport::default() })
                .merge(report);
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

/// `command`, made to run in `folder`.
pub fn in_folder(folder: &str, command: &str) -> String {
    match folder {
        "" => command.to_owned(),
        _ => format!("cd {} || exit\n{command}", quoted(&format!("./{folder}"))),
    }
}

/// Whether the command may run more after a test runner exits. If so, a pre-existing test failure
/// must not stop the rest from running.
fn is_wrapper(command: &str) -> bool {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        let calls: Vec<_> = ecosystems::languages().filter_map(|it| it.hooked_call).collect();
        pattern(&format!(r"(^|[ /])({})( |$)", calls.join("|")))
    });
    static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"[;&|\n]|^(\w+=\S* )*(make|just|task|npm|tox|nox|hatch|sh|bash) ")
    });
    WRAPPER.is_match(&command.replace(">&", "")) || !RUNNER.is_match(command)
}

impl TestResult {
    /// The reason that is given for a test program which made an invalid memory access.
    pub(crate) const SEGFAULT: &str = "Segmentation fault";

    /// Redacts `message` and keeps only the two ends of a long one. A test that passed keeps no
    /// message.
    pub(crate) fn new(status: TestStatus, id: TestId, message: &str) -> Self {
        const KEPT: usize = 3000;
        let message = &*proofmark_secrets::redact(message);
        let message = match message.len() {
            _ if status == TestStatus::Passed => String::new(),
            length if length <= 2 * KEPT => message.to_owned(),
            length => {
                let (head, tail) =
                    (message.floor_char_boundary(KEPT), message.floor_char_boundary(length - KEPT));
                format!("{}\n[…]\n{}", &message[..head], &message[tail..])
            }
        };
        Self { status, id, message, failed_cases: Vec::new() }
    }
}

impl TestReport {
    /// Adds a result. If the test is already reported, the worse result is kept.
    fn add(&mut self, label: String, result: TestResult) {
        let known: Option<TestStatus> = self.tests.get(&label).map(|known| known.status);
        if known < Some(result.status) {
            self.tests.insert(label, result);
        }
    }

    fn merge(&mut self, other: Self) {
        self.runners.extend(other.runners);
        self.complete &= other.complete;
        self.exit_withheld |= other.exit_withheld;
        self.shortfalls.extend(other.shortfalls);
        other.tests.into_iter().for_each(|(label, result)| self.add(label, result));
    }
}
