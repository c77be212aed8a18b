//! Bundles a run that EvalScope made, and computes its score again from its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapter::{self, AdapterRecord};
use crate::attempt::{AttemptFolder, AttemptResult};
use crate::classify::classify_unmetered;
use crate::{Error, InstanceOutcome, Rate, Result, files};

const SCHEMA_VERSION: u32 = 1;
/// `proofmark-evalscope` writes this file once the evaluation has ended.
const RECORD: &str = "proofmark/evalscope.json";
/// Holds a folder for each attempt. Beside each folder, a JSON file of the same name gives the
/// attempt's sample id.
const ATTEMPTS: &str = "proofmark/attempts";

const MASK: &str = "[removed]";
/// Every string under a key whose name contains one of these words is masked. Numbers, such as
/// `max_tokens`, stay.
const SECRET_KEY_WORDS: [&str; 9] =
    ["key", "token", "secret", "password", "credential", "auth", "header", "env_vars", "query"];

/// `evalscope.json`: the version of EvalScope, and the config that it ran with.
#[derive(Serialize, Deserialize)]
struct RunnerRecord {
    schema_version: u32,
    version: String,
    config: Value,
}

/// The score of an EvalScope run, derived from its reviews.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EvalScopeScore {
    /// The version of EvalScope.
    pub version: String,
    pub model: String,
    /// The resolved share of all samples that were requested, including any that were not graded.
    pub resolved: Rate,
    pub outcomes: BTreeMap<InstanceOutcome, usize>,
}

/// One line of EvalScope's reviews file, which holds the grade of one sample.
#[derive(Deserialize)]
struct SampleReview {
    sample_score: SampleScore,
}

#[derive(Deserialize)]
struct SampleScore {
    sample_id: u64,
    score: Value,
}

/// The file that says which sample an attempt was for.
#[derive(Deserialize)]
struct SampleLabel {
    sample_id: u64,
}

pub(crate) fn is_a_run(folder: &Path) -> bool {
    folder.join(RECORD).is_file()
}

/// Copies the attempts, reports and reviews into a bundle. EvalScope's logs and its own copy of the
/// config are left out, because they may hold API keys.
pub(crate) fn copy(run: &Path, bundle: &Path) -> Result<()> {
    let mut record: RunnerRecord = files::read_versioned(&run.join(RECORD), SCHEMA_VERSION)?;
    mask_secrets(&mut record.config, false);
    let mut paths = files::list_files(run)?;
    paths.retain(|path| {
        let is_bound = path.starts_with(ATTEMPTS)
            || path.starts_with("reports") && has_extension(path, "json")
            || path.starts_with("reviews") && has_extension(path, "jsonl");
        let is_regular = run.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
        is_bound && is_regular && !path.ends_with(files::LOCK)
    });
    files::copy(&paths, run, bundle)?;
    files::write_json(&bundle.join(RECORD), &record)
}

/// Computes the score, and lists any reasons why it cannot be published. Fails if the records
/// contradict each other.
pub(crate) fn derive(folder: &Path) -> Result<(EvalScopeScore, Vec<String>)> {
    let record: RunnerRecord = files::read_versioned(&folder.join(RECORD), SCHEMA_VERSION)?;
    let report: Value = files::read_json(&only_file(folder, "reports", "json")?)?;
    let (attempts, mut objections) = (attempts(folder)?, BTreeSet::new());
    let mut object = |holds: bool, text: &str| _ = holds && objections.insert(text.to_owned());
    let (mut outcomes, mut graded) = (BTreeMap::new(), BTreeSet::new());
    for review in files::json_lines(&only_file(folder, "reviews", "jsonl")?)? {
        let SampleReview { sample_score: SampleScore { sample_id: id, score } } = review;
        let made = attempts.get(&id).filter(|_| graded.insert(id));
        let made = made.ok_or_else(|| {
            Error::failed(format!("sample {id} has no attempt, or more than one review"))
        })?;
        object(made.len() > 1, "a sample was attempted more than once");
        let mut graded_outcome = None;
        for attempt in made {
            let (adapter_record, outcome) =
                check(attempt).map_err(|error| Error::failed(format!("sample {id}: {error}")))?;
            object(
                adapter_record.solver.source.modified,
                "the solver was built from uncommitted changes",
            );
            let submitted = match outcome {
                InstanceOutcome::Submitted => files::read(&attempt.file(adapter::STAGED))?,
                _ => Vec::new(),
            };
            let given = score["prediction"].as_str().unwrap_or_default();
            if String::from_utf8_lossy(&submitted).trim() == given.trim() {
                graded_outcome = Some(outcome);
            }
        }
        let outcome = match graded_outcome {
            None => {
                let problem = format!("sample {id} was graded on a patch that was not accepted");
                return Err(Error::failed(problem));
            }
            _ if score["value"]["acc"] == 1.0 => InstanceOutcome::Resolved,
            Some(InstanceOutcome::Submitted) if score["metadata"]["completed"] != true => {
                InstanceOutcome::GraderError
            }
            Some(InstanceOutcome::Submitted) => InstanceOutcome::Unresolved,
            Some(other) => other,
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    let (count, stated) =
        (outcomes.get(&InstanceOutcome::Resolved).copied().unwrap_or(0), &report["metrics"][0]);
    // EvalScope's report rounds the score to four decimal places.
    let is_close = |score: f64| (score - Rate::new(count, graded.len()).rate).abs() < 1e-4;
    if stated["num"] != graded.len() || !stated["score"].as_f64().is_some_and(is_close) {
        return Err(Error::failed("the stated score does not follow from the reviews"));
    }
    let asked = report["execution_summary"]["requested"].as_u64().unwrap_or(0) as usize;
    object(asked > graded.len(), "EvalScope left samples out of its score");
    object(!record.config["limit"].is_null(), "it ran on only the first samples of the dataset");
    let score = EvalScopeScore {
        version: record.version,
        model: record.config["model"].as_str().unwrap_or_default().into(),
        resolved: Rate::new(count, asked.max(graded.len())),
        outcomes,
    };
    Ok((score, objections.into_iter().collect()))
}

/// Checks that an attempt's stored result matches its other files.
fn check(attempt: &AttemptFolder) -> Result<(AdapterRecord, InstanceOutcome)> {
    let adapter_record = AdapterRecord::of(attempt)?;
    let stored = attempt.result()?.ok_or_else(|| Error::failed("its result was removed"))?;
    // The `detail` text is not compared, because a later release may word it differently.
    let derived = AttemptResult {
        detail: stored.detail.clone(),
        ..classify_unmetered(attempt, adapter_record.kind)?
    };
    match stored == derived || stored == adapter::into_patch_error(derived, stored.detail.clone()) {
        true => Ok((adapter_record, stored.outcome)),
        false => Err(Error::failed("its result does not follow from its files")),
    }
}

fn attempts(folder: &Path) -> Result<BTreeMap<u64, Vec<AttemptFolder>>> {
    let (folder, mut attempts) = (folder.join(ATTEMPTS), BTreeMap::<_, Vec<_>>::new());
    for path in files::list_files(&folder)? {
        if path.iter().count() == 1 && has_extension(&path, "json") {
            let SampleLabel { sample_id } = files::read_json(&folder.join(&path))?;
            let attempt = AttemptFolder(folder.join(path.with_extension("")));
            attempts.entry(sample_id).or_default().push(attempt);
        }
    }
    Ok(attempts)
}

/// Finds the one file with this extension in `folder`. EvalScope writes one for each model and
/// benchmark, and a run has only one of each.
fn only_file(run: &Path, folder: &str, extension: &str) -> Result<PathBuf> {
    let mut paths = files::list_files(&run.join(folder))?;
    paths.retain(|path| has_extension(path, extension));
    match &paths[..] {
        [path] => Ok(run.join(folder).join(path)),
        _ => Err(Error::failed(format!("{folder} must hold exactly one .{extension} file"))),
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it == extension)
}

/// Masks the secrets in a config, and removes the credentials and query from each URL. EvalScope
/// itself masks only fields that are named `api_key`.
fn mask_secrets(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret => *text = MASK.into(),
        Value::String(text) => {
            if let Some(url) = Url::parse(text).ok().filter(Url::has_host) {
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                let host = url.host_str().unwrap_or_default();
                *text = format!("{}://{host}{port}{}", url.scheme(), url.path());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_secrets(item, is_secret)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            let name = name.to_lowercase();
            // A table whose name starts with `env` holds environment variables. A string under
            // `environment` only names a kind of sandbox.
            let is_variables = name.starts_with("env") && !field.is_string();
            mask_secrets(
                field,
                is_secret || is_variables || SECRET_KEY_WORDS.iter().any(|it| name.contains(it)),
            );
        }),
        _ => {}
    }
}
