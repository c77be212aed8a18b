//! The `bench` subcommands for a finished run: grade, report, compare, capture and validate.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use proofmark_app::display::text;
use proofmark_app::{CommandError, exit, signals};
use proofmark_bench::{BenchRun, Grader, InstanceOutcome};

use super::Result;
use crate::terminal::Terminal;

pub fn grade(terminal: &Terminal, folder: &Path, grader: Grader, jobs: NonZeroUsize) -> Result<u8> {
    let run = BenchRun::open(folder)?;
    grader.grade(&run, jobs.get(), signals::listen(), &|event| terminal.bench_event(&event))?;
    let report = run.report()?;
    let has_errors = report.outcomes.contains_key(&InstanceOutcome::GraderError);
    let (folder, exit) =
        (text::path(folder), if has_errors { exit::FAILURE } else { exit::SUCCESS });
    let next = match (has_errors, report.complete) {
        (true, _) => {
            format!("read the logs in {folder}/grading. Grading again is shown as a retry")
        }
        _ if report.outcomes.contains_key(&InstanceOutcome::InfrastructureError) => {
            "repeat its `bench run` command with --retry".into()
        }
        (false, true) => format!("proofmark bench capture {folder} --out BUNDLE"),
        (false, false) => "repeat its `bench run` command".into(),
    };
    terminal.bench_report(report, Some(&next))?;
    Ok(exit)
}

pub fn report(terminal: &Terminal, folder: &Path, page: Option<&Path>) -> Result<u8> {
    let report = BenchRun::open(folder)?.report()?;
    if let Some(page) = page {
        fs::write(page, report.html()).map_err(CommandError::at(page))?;
    }
    terminal.bench_report(report, None)?;
    Ok(exit::SUCCESS)
}

pub fn compare(terminal: &Terminal, first: &Path, second: &Path) -> Result<u8> {
    let comparison = BenchRun::open(first)?.compare(&BenchRun::open(second)?)?;
    terminal.comparison(comparison, [first, second])?;
    Ok(exit::SUCCESS)
}

pub fn capture(terminal: &Terminal, folder: &Path, bundle: &Path) -> Result<u8> {
    proofmark_bench::capture(folder, bundle)?;
    validate(terminal, bundle)
}

pub fn validate(terminal: &Terminal, bundle: &Path) -> Result<u8> {
    let validation = proofmark_bench::validate(bundle)?;
    let exit = match (validation.publishable, validation.damage.is_empty()) {
        (true, _) => exit::SUCCESS,
        (false, true) => exit::REJECTED,
        (false, false) => exit::FAILURE,
    };
    terminal.validation(validation, bundle)?;
    Ok(exit)
}
