//! SWE-bench Verified's grader: the `swebench` package.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::installation::Grader;
use super::prediction::{GraderReport, Prediction};
use super::supervisor::GraderSupervisor;
use crate::{BenchRun, Error, GraderVersion, Result, files, program};

const HOW_TO_INSTALL: &str =
    "Run `pip install swebench==5.0.2` in a venv, and name its Python with --grader-python.";

pub fn version(grader: &Grader) -> Result<GraderVersion> {
    let printed = program::output(grader.python()?.args(["-I", "-c", include_str!("version.py")]));
    let version = printed.ok().and_then(|printed| serde_json::from_slice(&printed).ok());
    version.ok_or_else(|| Error::usage("the grader `swebench` is not installed", HOW_TO_INSTALL))
}

/// The grader's input files. They are JSON and not JSON Lines, because the grader would also split
/// lines at Unicode line separators in a task's text.
pub fn inputs(predictions: &[Prediction]) -> [(&'static str, String); 2] {
    let instances: Vec<_> = predictions.iter().map(|it| &it.instance).collect();
    let patches = predictions.iter().map(|Prediction { id, patch, name, .. }| {
        json!({"instance_id": id, "model_name_or_path": name, "model_patch": patch})
    });
    let patches = Value::from_iter(patches);
    [("dataset.json", files::json(&instances)), ("predictions.json", files::json(&patches))]
}

pub fn command(
    grader: &Grader,
    run: &BenchRun,
    folder: &Path,
    jobs: usize,
) -> Result<(Command, GraderSupervisor)> {
    let mut command = grader.python()?;
    command.current_dir(folder).args(["-m", "swebench.harness.run_evaluation"]);
    command.args(["--dataset_name=dataset.json", "--predictions_path=predictions.json"]);
    command.arg(format!("--run_id={}", run.plan.run)).arg(format!("--max_workers={jobs}"));
    command.args(grader.timeout.map(|limit| format!("--timeout={}", limit.as_secs().max(1))));
    Ok((
        command,
        GraderSupervisor { markers: vec![format!(".{}", run.plan.run)], time_limit: None },
    ))
}

pub fn read_report(run: &BenchRun, folder: &Path, id: &str, name: &str) -> Result<GraderReport> {
    let logs = folder.join(format!("logs/run_evaluation/{}/{name}/{id}", run.plan.run));
    let report: Value = files::read_json_if_there(&logs.join("report.json"))?.unwrap_or_default();
    let fails = |list| report[id]["tests_status"][list]["failure"] != json!([]);
    Ok(GraderReport {
        applied: logs.join("patch.diff"),
        resolved: report[id]["resolved"].as_bool(),
        has_failure: fails("FAIL_TO_PASS") || fails("PASS_TO_PASS"),
    })
}
