//! A bundle: a copy of a finished run, with a manifest that binds every file and the score.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_gate::RunId;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::At;
use crate::run::{DATASET, MANIFEST, PLAN};
use crate::{Error, GateRecord, Outcome, Rate, Report, Result, Run, audit, files};

const STATEMENT: &str = "https://in-toto.io/Statement/v1";
const PREDICATE: &str = "urn:proofmark:bench:1";
const REPORT: &str = "report.json";
/// The keys of a stored report that must be derived again. A later release may word the rest anew.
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

/// An in-toto Statement.
#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    #[serde(rename = "predicateType")]
    predicate_type: String,
    predicate: Claim,
}

#[derive(Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
struct Digest {
    sha256: Sha256,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Claim {
    run: RunId,
    resolved: usize,
    selected: usize,
    outcomes: BTreeMap<Outcome, usize>,
    gate: Option<GateRecord>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Validation {
    pub publishable: bool,
    /// Derived again from the bundle's files. Null if they are damaged.
    pub report: Option<Box<Report>>,
    /// Of `manifest.json`. Publish it with the score, since it stands for the whole bundle.
    pub manifest_sha256: Sha256,
    /// Files that were changed, and records that do not follow from each other.
    pub damage: Vec<String>,
    /// Why a bundle that is whole still cannot be published.
    pub objections: Vec<String>,
}

impl Claim {
    fn of(report: &Report) -> Self {
        let (run, outcomes) = (report.plan.run.clone(), report.outcomes.clone());
        let Rate { count: resolved, of: selected, .. } = report.resolved;
        Self { run, resolved, selected, outcomes, gate: report.gate }
    }
}

impl Run {
    /// Copies the run to a new folder, which may then be moved anywhere.
    pub fn capture(&self, bundle: &Path) -> Result<()> {
        let (_lock, report) = (self.lock()?, self.complete_report()?);
        files::require_unused(bundle, &[])?;
        let mut paths = files::under(&self.folder)?;
        // Pro's grader leaves the folders that its containers wrote in beside its reports.
        paths.retain(|path| {
            let is_scratch =
                path.starts_with("grading") && path.iter().nth(4) == Some("workspace".as_ref());
            let is_ours =
                [PLAN, DATASET, "instances", "grading"].iter().any(|it| path.starts_with(it));
            is_ours && !is_scratch && !self.folder.join(path).is_symlink()
        });
        files::copy(&paths, &self.folder, bundle)?;
        files::write_json(&bundle.join(REPORT), &report)?;
        let subject = |(name, sha256)| Subject { name, digest: Digest { sha256 } };
        let manifest = Manifest {
            kind: STATEMENT.into(),
            subject: digests(bundle)?.into_iter().map(subject).collect(),
            predicate_type: PREDICATE.into(),
            predicate: Claim::of(&report),
        };
        files::write_json(&bundle.join(MANIFEST), &manifest)
    }
}

/// Checks every hash, and derives each outcome and the score again.
pub fn validate(bundle: &Path) -> Result<Validation> {
    let path = bundle.join(MANIFEST);
    if !path.is_file() {
        let problem = format!("{} is not a bundle: it has no {MANIFEST}", bundle.display());
        return Err(Error::usage(problem, "Make one with `proofmark bench capture`."));
    }
    let manifest: Manifest = files::read_json(&path)?;
    if (&*manifest.kind, &*manifest.predicate_type) != (STATEMENT, PREDICATE) {
        let problem = format!("{MANIFEST} is of a kind that this release cannot read");
        return Err(Error::usage(
            problem,
            "Upgrade Proofmark. For a receipt, use `proofmark verify`.",
        ));
    }
    let (mut damage, mut objections, mut report) =
        (changed_files(bundle, &manifest)?, Vec::new(), None);
    if damage.is_empty() {
        match derive(bundle, &manifest.predicate) {
            Ok((derived, found)) => (report, objections) = (Some(derived.into()), found),
            Err(error) if error.is_usage() => return Err(error),
            Err(error) => damage.push(error.to_string()),
        }
    }
    let manifest_sha256 = Sha256::of_file(&path).at(path)?;
    let publishable = damage.is_empty() && objections.is_empty();
    Ok(Validation { publishable, report, manifest_sha256, damage, objections })
}

fn derive(bundle: &Path, claim: &Claim) -> Result<(Report, Vec<String>)> {
    let run = Run::open(bundle)?;
    audit::confirm_consistent(&run).map_err(|error| Error::failed(error.to_string()))?;
    let report = run.report()?;
    let (stated, derived): (Value, _) = (files::read_json(&bundle.join(REPORT))?, json!(report));
    let is_stated_truly = FIGURES.iter().all(|figure| stated[figure] == derived[figure]);
    if !report.complete || Claim::of(&report) != *claim || !is_stated_truly {
        return Err(Error::failed("the stated score does not follow from the official reports"));
    }
    let objections = audit::objections(&run, &report)?;
    Ok((report, objections))
}

fn changed_files(bundle: &Path, manifest: &Manifest) -> Result<Vec<String>> {
    let (mut found, mut damage) = (digests(bundle)?, Vec::new());
    for Subject { name, digest } in &manifest.subject {
        match found.remove(name) {
            None => damage.push(format!("{name} is missing")),
            Some(sha256) if sha256 != digest.sha256 => damage.push(format!("{name} was changed")),
            Some(_) => {}
        }
    }
    damage.extend(found.into_keys().map(|name| format!("{name} was added")));
    Ok(damage)
}

/// Of what is there, never of what a manifest names, so that no name can lead out of the folder.
fn digests(bundle: &Path) -> Result<BTreeMap<String, Sha256>> {
    let digest = |path: std::path::PathBuf| {
        let file = bundle.join(&path);
        match file.symlink_metadata().at(&file)?.is_file() {
            true => Ok((path.display().to_string(), Sha256::of_file(&file).at(file)?)),
            false => Err(Error::failed(format!("{} is not a regular file", file.display()))),
        }
    };
    files::under(bundle)?
        .into_iter()
        .filter(|path| path != Path::new(MANIFEST))
        .map(digest)
        .collect()
}
