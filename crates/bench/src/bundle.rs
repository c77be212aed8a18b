//! Captures and validates bundles. A bundle is a copy of a finished run, with a manifest that holds
//! the score and the hash of every file.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::PathContext;
use crate::manifest;
use crate::run::{DATASET, MANIFEST, PLAN};
use crate::{
    BenchReport, BenchRun, Error, EvalScopeScore, GateAccuracy, InstanceOutcome, Rate, Result,
    audit, evalscope, files,
};

const PREDICATE: &str = "urn:proofmark:bench:1";
const OF_EVALSCOPE: &str = "urn:proofmark:evalscope:1";
const REPORT: &str = "report.json";
/// The keys of `report.json` that must equal the values computed from the bundle. Other keys are
/// not compared, because a later release may word them differently.
const FIGURES: [&str; 10] = [
    "resolved",
    "by_repository",
    "outcomes",
    "limits",
    "usage",
    "cost_per_solve",
    "tokens_per_solve",
    "cache_rate",
    "refusals",
    "gate",
];

/// The score that a bundle's manifest states.
#[derive(PartialEq, Serialize, Deserialize)]
struct ScoreClaim {
    run: RunId,
    resolved: usize,
    selected: usize,
    outcomes: BTreeMap<InstanceOutcome, usize>,
    gate: Option<GateAccuracy>,
}

/// The result of `bench validate`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Validation")]
pub struct BundleValidation {
    pub publishable: bool,
    /// The report, computed again from the bundle's files. Null if the files are damaged, or if the
    /// bundle is of an EvalScope run.
    pub report: Option<Box<BenchReport>>,
    /// The score of an undamaged bundle of an EvalScope run. Such a bundle has no `report`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evalscope: Option<Box<EvalScopeScore>>,
    /// The digest of `manifest.json`, which identifies the whole bundle. Publish it with the score.
    pub manifest_sha256: Sha256,
    /// The files that were changed, and the records that contradict each other.
    pub damage: Vec<String>,
    /// The reasons why an undamaged bundle still cannot be published.
    pub objections: Vec<String>,
}

impl ScoreClaim {
    fn of(report: &BenchReport) -> Self {
        let (run, outcomes) = (report.plan.run.clone(), report.outcomes.clone());
        let Rate { count: resolved, of: selected, .. } = report.resolved;
        Self { run, resolved, selected, outcomes, gate: report.gate }
    }
}

impl BenchRun {
    /// Copies the run to a new folder, which may then be moved anywhere.
    pub fn capture(&self, bundle: &Path) -> Result<()> {
        let (_lock, report) = (self.lock()?, self.complete_report()?);
        files::require_unused(bundle, &[])?;
        let mut paths = files::list_files(&self.folder)?;
        // SWE-bench Pro's grader leaves its containers' scratch folders beside its reports. They do
        // not belong in a bundle.
        paths.retain(|path| {
            let is_scratch =
                path.starts_with("grading") && path.iter().nth(4) == Some("workspace".as_ref());
            let is_ours =
                [PLAN, DATASET, "instances", "grading"].iter().any(|it| path.starts_with(it));
            is_ours && !is_scratch && !self.folder.join(path).is_symlink()
        });
        files::copy(&paths, &self.folder, bundle)?;
        files::write_json(&bundle.join(REPORT), &report)?;
        manifest::seal(bundle, PREDICATE, json!(ScoreClaim::of(&report)))
    }
}

/// Makes a bundle from a graded run of `bench run`, or from a finished run of
/// `proofmark-evalscope`.
pub fn capture(run: &Path, bundle: &Path) -> Result<()> {
    if !evalscope::is_a_run(run) {
        return BenchRun::open(run)?.capture(bundle);
    }
    let hint = "Capture the folder as `proofmark-evalscope` left it.";
    let (score, _) = evalscope::derive(run)
        .map_err(|error| if error.is_usage() { error } else { error.with_hint(hint) })?;
    files::require_unused(bundle, &[])?;
    evalscope::copy(run, bundle)?;
    manifest::seal(bundle, OF_EVALSCOPE, claim_of(&score))
}

fn claim_of(EvalScopeScore { version, resolved, outcomes, .. }: &EvalScopeScore) -> Value {
    let Rate { count, of, .. } = resolved;
    json!({"evalscope": version, "resolved": count, "selected": of, "outcomes": outcomes})
}

/// Checks the hash of every file in a bundle, and computes each outcome and the score again.
pub fn validate(bundle: &Path) -> Result<BundleValidation> {
    let (manifest, path) =
        (manifest::read(bundle, &[PREDICATE, OF_EVALSCOPE])?, bundle.join(MANIFEST));
    let mut it = BundleValidation {
        publishable: false,
        report: None,
        evalscope: None,
        manifest_sha256: Sha256::of_file(&path).at(path)?,
        damage: manifest.damage(manifest::digests(bundle)?),
        objections: Vec::new(),
    };
    if !it.damage.is_empty() {
        return Ok(it);
    }
    let derived = match manifest.is_of(OF_EVALSCOPE) {
        true => derive_evalscope(bundle, &manifest.predicate)
            .map(|(score, found)| (it.evalscope, it.objections) = (Some(score.into()), found)),
        false => derive(bundle, &manifest.predicate)
            .map(|(report, found)| (it.report, it.objections) = (Some(report.into()), found)),
    };
    match derived {
        Ok(()) => it.publishable = it.objections.is_empty(),
        Err(error) if error.is_usage() => return Err(error),
        Err(error) => it.damage.push(error.to_string()),
    }
    Ok(it)
}

fn derive_evalscope(bundle: &Path, claim: &Value) -> Result<(EvalScopeScore, Vec<String>)> {
    let (score, objections) = evalscope::derive(bundle)?;
    match claim_of(&score) == *claim {
        true => Ok((score, objections)),
        false => Err(Error::failed("the stated score does not follow from the reviews")),
    }
}

fn derive(bundle: &Path, claim: &Value) -> Result<(BenchReport, Vec<String>)> {
    let claim = ScoreClaim::deserialize(claim).at(MANIFEST)?;
    let run = BenchRun::open(bundle)?;
    audit::check_consistent(&run).map_err(|error| Error::failed(error.to_string()))?;
    let report = run.report()?;
    let (stated, derived): (Value, _) = (files::read_json(&bundle.join(REPORT))?, json!(report));
    let is_stated_truly = FIGURES.iter().all(|figure| stated[figure] == derived[figure]);
    if !report.complete || ScoreClaim::of(&report) != claim || !is_stated_truly {
        return Err(Error::failed("the stated score does not follow from the official reports"));
    }
    let objections = audit::objections(&run, &report)?;
    Ok((report, objections))
}
