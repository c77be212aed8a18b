//! A run that EvalScope made: which of its files a bundle binds, and what must follow from them.

mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::attempt::{Attempt, Conclusion};
use crate::conclude::conclude_unmetered;
use crate::guest::{self, Visit};
use crate::{Error, Outcome, Rate, Result, files};

const SCHEMA_VERSION: u32 = 1;
/// Written by the runner once the evaluation has ended.
const RECORD: &str = "proofmark/evalscope.json";
/// Each attempt's folder, and beside it a file that names its sample.
const ATTEMPTS: &str = "proofmark/attempts";

#[derive(Serialize, Deserialize)]
struct Record {
    schema_version: u32,
    version: String,
    config: Value,
}

/// The score of an EvalScope run, derived from its reviews.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EvalScopeScore {
    /// EvalScope's.
    pub version: String,
    pub model: String,
    /// Of the samples that were asked for, graded or not.
    pub resolved: Rate,
    pub outcomes: BTreeMap<Outcome, usize>,
}

#[derive(Deserialize)]
struct Review {
    sample_score: Sample,
}

#[derive(Deserialize)]
struct Sample {
    sample_id: u64,
    score: Value,
}

#[derive(Deserialize)]
struct Label {
    sample_id: u64,
}

pub(crate) fn is_a_run(folder: &Path) -> bool {
    folder.join(RECORD).is_file()
}

/// Leaves out EvalScope's logs and its own copy of the config, which may hold keys.
pub(crate) fn copy(run: &Path, bundle: &Path) -> Result<()> {
    let mut record: Record = files::read_versioned(&run.join(RECORD), SCHEMA_VERSION)?;
    secrets::remove(&mut record.config, false);
    let mut paths = files::under(run)?;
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

/// The score, and why it cannot be published. Fails if the records do not follow from each other.
pub(crate) fn derive(folder: &Path) -> Result<(EvalScopeScore, Vec<String>)> {
    let record: Record = files::read_versioned(&folder.join(RECORD), SCHEMA_VERSION)?;
    let report: Value = files::read_json(&only(folder, "reports", "json")?)?;
    let (attempts, mut objections) = (attempts(folder)?, BTreeSet::new());
    let mut object = |holds: bool, words: &str| _ = holds && objections.insert(words.to_owned());
    let (mut outcomes, mut graded) = (BTreeMap::new(), BTreeSet::new());
    for review in files::json_lines(&only(folder, "reviews", "jsonl")?)? {
        let Review { sample_score: Sample { sample_id: id, score } } = review;
        let made = attempts.get(&id).filter(|_| graded.insert(id));
        let made = made.ok_or_else(|| {
            Error::failed(format!("sample {id} has no attempt, or more than one review"))
        })?;
        object(made.len() > 1, "a sample was attempted more than once");
        let mut standing = None;
        for attempt in made {
            let (visit, outcome) =
                confirm(attempt).map_err(|error| Error::failed(format!("sample {id}: {error}")))?;
            object(visit.solver.source.modified, "the solver was built from uncommitted changes");
            let submitted = match outcome {
                Outcome::Submitted => files::read(&attempt.file(guest::STAGED))?,
                _ => Vec::new(),
            };
            let given = score["prediction"].as_str().unwrap_or_default();
            if String::from_utf8_lossy(&submitted).trim() == given.trim() {
                standing = Some(outcome);
            }
        }
        let outcome = match standing {
            None => {
                let problem = format!("sample {id} was graded on a patch that was not accepted");
                return Err(Error::failed(problem));
            }
            _ if score["value"]["acc"] == 1.0 => Outcome::Resolved,
            Some(Outcome::Submitted) if score["metadata"]["completed"] != true => {
                Outcome::GraderError
            }
            Some(Outcome::Submitted) => Outcome::Unresolved,
            Some(other) => other,
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    let (count, stated) =
        (outcomes.get(&Outcome::Resolved).copied().unwrap_or(0), &report["metrics"][0]);
    // The report rounds to four places.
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

fn confirm(attempt: &Attempt) -> Result<(Visit, Outcome)> {
    let visit = Visit::of(attempt)?;
    let stored = attempt.conclusion()?.ok_or_else(|| Error::failed("its result was removed"))?;
    // A later release may word a detail better.
    let derived =
        Conclusion { detail: stored.detail.clone(), ..conclude_unmetered(attempt, visit.kind)? };
    match stored == derived || stored == guest::unsubmitted(derived, stored.detail.clone()) {
        true => Ok((visit, stored.outcome)),
        false => Err(Error::failed("its result does not follow from its files")),
    }
}

fn attempts(folder: &Path) -> Result<BTreeMap<u64, Vec<Attempt>>> {
    let (folder, mut attempts) = (folder.join(ATTEMPTS), BTreeMap::<_, Vec<_>>::new());
    for path in files::under(&folder)? {
        if path.iter().count() == 1 && has_extension(&path, "json") {
            let Label { sample_id } = files::read_json(&folder.join(&path))?;
            let attempt = Attempt(folder.join(path.with_extension("")));
            attempts.entry(sample_id).or_default().push(attempt);
        }
    }
    Ok(attempts)
}

/// A run has one model and one benchmark.
fn only(run: &Path, folder: &str, extension: &str) -> Result<PathBuf> {
    let mut paths = files::under(&run.join(folder))?;
    paths.retain(|path| has_extension(path, extension));
    match &paths[..] {
        [path] => Ok(run.join(folder).join(path)),
        _ => Err(Error::failed(format!("{folder} must hold exactly one .{extension} file"))),
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it == extension)
}
