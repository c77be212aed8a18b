//! SWE-bench Pro's grader: a script that runs from a clone of its repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Grader, GraderVersion, Prediction};
use crate::program::git;
use crate::suite::PRO_ACCOUNT;
use crate::{Error, Result, files};

const SCRIPT: &str = "swe_bench_pro_eval.py";
const HOW_TO_INSTALL: &str = "Clone https://github.com/scaleapi/SWE-bench_Pro-os, install its \
                              requirements.txt, and pass --grader-checkout and --grader-python.";

fn checkout(grader: &Grader) -> Result<&Path> {
    let checkout = grader.checkout.as_deref().filter(|folder| folder.join(SCRIPT).is_file());
    checkout
        .ok_or_else(|| Error::usage(format!("the grader {SCRIPT} is not at hand"), HOW_TO_INSTALL))
}

pub fn version(grader: &Grader) -> Result<GraderVersion> {
    let git = |arguments: &[&str]| {
        git(checkout(grader)?, arguments).map_err(|it| it.into_usage(HOW_TO_INSTALL))
    };
    Ok(GraderVersion {
        name: "SWE-bench_Pro-os".into(),
        version: git(&["rev-parse", "HEAD"])?,
        modified: !git(&["status", "--porcelain", "--untracked-files=no"])?.is_empty(),
    })
}

pub fn command(
    grader: &Grader,
    folder: &Path,
    predictions: &[Prediction],
    jobs: usize,
) -> Result<Command> {
    let prediction = |Prediction { id, patch, name, .. }: &Prediction| json!({"instance_id": id, "patch": patch, "prefix": name});
    let (samples, patches) = (folder.join("dataset.jsonl"), folder.join("predictions.json"));
    files::write(
        &samples,
        String::from_iter(predictions.iter().map(|it| files::json_line(&it.instance))),
    )?;
    files::write_json(&patches, &Value::from_iter(predictions.iter().map(prediction)))?;
    let mut command = grader.python()?;
    command.current_dir(checkout(grader)?).args([
        SCRIPT,
        "--use_local_docker",
        "--scripts_dir=run_scripts",
    ]);
    command.arg("--raw_sample_path").arg(samples).arg("--patch_path").arg(patches);
    command.arg("--output_dir").arg(folder.join("output"));
    command.args([format!("--dockerhub_username={PRO_ACCOUNT}"), format!("--num_workers={jobs}")]);
    Ok(command)
}

/// The grader's copy of the patch that it applied, and its word if it gave one. It also says
/// `false` of a patch whose tests it could not run, and then leaves no output.
pub fn ruling(folder: &Path, id: &str, name: &str) -> Result<(PathBuf, Option<bool>)> {
    let results: BTreeMap<String, bool> =
        files::read_json(&folder.join("output/eval_results.json"))?;
    let own = |file: &str| folder.join(format!("output/{id}/{name}_{file}"));
    Ok((own("patch.diff"), results.get(id).copied().filter(|_| own("output.json").exists())))
}
