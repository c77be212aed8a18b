//! SWE-bench Pro's grader: a script that runs from a clone of its repository.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::installation::Grader;
use super::prediction::{GraderReport, Prediction};
use super::supervisor::GraderSupervisor;
use crate::instance::Instance;
use crate::program::git;
use crate::suite::PRO_ACCOUNT;
use crate::{Error, GraderVersion, Result, files};

const SCRIPT: &str = "swe_bench_pro_eval.py";
/// The time limit that the grader sets for a patch when it runs on Modal. With Docker it sets none,
/// so the harness applies the same limit.
const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
const SAMPLES: &str = "dataset.jsonl";
const PATCHES: &str = "predictions.json";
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

pub fn inputs(predictions: &[Prediction]) -> [(&'static str, String); 2] {
    let instances = predictions.iter().map(|it| files::json_line(&it.instance)).collect();
    let patches = predictions.iter().map(|Prediction { id, patch, name, .. }| {
        json!({"instance_id": id, "patch": patch, "prefix": name})
    });
    [(SAMPLES, instances), (PATCHES, files::json(&Value::from_iter(patches)))]
}

pub fn command(grader: &Grader, folder: &Path, jobs: usize) -> Result<(Command, GraderSupervisor)> {
    let mut command = grader.python()?;
    command.current_dir(checkout(grader)?).args([
        SCRIPT,
        "--use_local_docker",
        "--scripts_dir=run_scripts",
    ]);
    command.arg("--raw_sample_path").arg(folder.join(SAMPLES));
    command.arg("--patch_path").arg(folder.join(PATCHES));
    command.arg("--output_dir").arg(folder.join("output"));
    command.args([format!("--dockerhub_username={PRO_ACCOUNT}"), format!("--num_workers={jobs}")]);
    let markers = vec![format!("{}/output/", folder.display())];
    Ok((command, GraderSupervisor { markers, time_limit: grader.timeout.or(Some(TIME_LIMIT)) }))
}

/// Reads the grader's report on one patch. The grader also reports `false` when it could not run
/// the tests. It then writes no `output.json`, and the patch counts as not graded.
pub fn read_report(
    instance: &Instance,
    folder: &Path,
    id: &str,
    name: &str,
) -> Result<GraderReport> {
    let results: BTreeMap<String, bool> =
        files::read_json(&folder.join("output/eval_results.json"))?;
    let own = |file: &str| folder.join(format!("output/{id}/{name}_{file}"));
    let output: Option<Value> = files::read_json_if_there(&own("output.json"))?;
    let mut passed = BTreeMap::<_, bool>::new();
    for test in output.iter().filter_map(|it| it["tests"].as_array()).flatten() {
        *passed.entry(test["name"].as_str().unwrap_or_default()).or_default() |=
            test["status"] == "PASSED";
    }
    let lists = ["fail_to_pass", "pass_to_pass"].map(|list| instance.get(list));
    let must_pass = |test: &str| lists.iter().any(|list| holds(list, test));
    Ok(GraderReport {
        applied: own("patch.diff"),
        resolved: results.get(id).copied().filter(|_| output.is_some()),
        has_failure: passed.iter().any(|(test, passed)| !passed && must_pass(test)),
    })
}

/// Whether `test` is an item of `list`, which is written in JSON or as a Python literal. A name
/// that would need escaping is never found.
fn holds(list: &str, test: &str) -> bool {
    let is_an_item = |quote| {
        list.match_indices(&format!("{quote}{test}{quote}")).any(|(start, found)| {
            list[..start].trim_end().ends_with(['[', ','])
                && list[start + found.len()..].trim_start().starts_with([']', ','])
        })
    };
    ['\'', '"'].into_iter().any(is_an_item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_found_in_a_list_however_that_is_written() {
        for list in ["['a', 'b', 'c[1]']", r#"["a", "b", "c[1]"]"#, r#"["a","b","c[1]"]"#] {
            let found = ["a", "b", "c[1]", "c"].map(|test| holds(list, test));
            assert_eq!(found, [true, true, true, false], "{list}");
        }
        assert!(!holds(r#"["it says 'a' twice"]"#, "a"));
    }
}
