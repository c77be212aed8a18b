//! SWE-bench Verified's grader: the `swebench` package.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Grader, GraderVersion, Prediction};
use crate::{Error, Result, Run, files, program};

const HOW_TO_INSTALL: &str =
    "Run `pip install swebench==5.0.2` in a venv, and name its Python with --grader-python.";

pub fn version(grader: &Grader) -> Result<GraderVersion> {
    let said = program::output(grader.python()?.args(["-I", "-c", include_str!("version.py")]));
    let version = said.ok().and_then(|said| serde_json::from_slice(&said).ok());
    version.ok_or_else(|| Error::usage("the grader `swebench` is not installed", HOW_TO_INSTALL))
}

pub fn command(
    grader: &Grader,
    run: &Run,
    folder: &Path,
    predictions: &[Prediction],
    jobs: usize,
) -> Result<Command> {
    let prediction = |Prediction { id, patch, name, .. }: &Prediction| json!({"instance_id": id, "model_name_or_path": name, "model_patch": patch});
    // Not JSON Lines, which it also splits at the Unicode line separators in a task's text.
    let instances: Vec<_> = predictions.iter().map(|it| &it.instance).collect();
    files::write_json(&folder.join("dataset.json"), &instances)?;
    files::write_json(
        &folder.join("predictions.json"),
        &Value::from_iter(predictions.iter().map(prediction)),
    )?;
    let mut command = grader.python()?;
    command.current_dir(folder).args(["-m", "swebench.harness.run_evaluation"]);
    command.args(["--dataset_name=dataset.json", "--predictions_path=predictions.json"]);
    command.arg(format!("--run_id={}", run.plan.run)).arg(format!("--max_workers={jobs}"));
    Ok(command)
}

/// The grader's copy of the patch that it applied, and its word if it gave one.
pub fn ruling(run: &Run, folder: &Path, id: &str, name: &str) -> Result<(PathBuf, Option<bool>)> {
    let logs = folder.join(format!("logs/run_evaluation/{}/{name}/{id}", run.plan.run));
    let report: Option<Value> = files::read_json_if_there(&logs.join("report.json"))?;
    Ok((logs.join("patch.diff"), report.and_then(|report| report[id]["resolved"].as_bool())))
}
