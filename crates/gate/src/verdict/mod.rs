//! From evidence to a verdict. Nothing in here reads a file, a clock or a model.

mod check;
mod comparison;
mod ledger;
mod names;
mod results;
mod review;
mod test;
mod whole;

use std::collections::HashSet;

use proofmark_exec::Exit;
use proofmark_repo::{Sha256, TreeId};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::evidence::SCHEMA_VERSION;
use crate::{Attempt, Counts, Evidence, Finding, Kind, Origin, Proof, RunId, Trial};
pub(crate) use comparison::{Comparison, Row};
pub use ledger::{LedgerEntry, Standing};
pub(crate) use results::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename = "verdict")]
#[schemars(transform = require_type_tag)]
#[non_exhaustive]
pub struct Verdict {
    pub schema_version: u32,
    pub run: RunId,
    pub outcome: Outcome,
    pub reason: String,
    /// Accepted, and something fails without the change and passes with it.
    pub proved: bool,
    pub base_tree: TreeId,
    pub tree: TreeId,
    pub patch_sha256: Sha256,
    /// Each blocking finding, as `kind: subject`.
    pub blockers: Vec<String>,
    pub findings: Vec<Finding>,
    /// What went from red to green.
    pub proof: Vec<Witness>,
    /// The candidate's tests. A check with no per-test results counts as one.
    pub tests: Counts,
    /// What this evidence could not see.
    pub notes: Vec<String>,
    /// A team's requirements, and how each stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ledger: Vec<LedgerEntry>,
}

/// Schemars leaves out the tag of a struct.
fn require_type_tag(schema: &mut Schema) {
    let tagged = json!({"properties": {"type": {"const": "verdict"}}, "required": ["type"]});
    schema.insert("allOf".into(), json!([tagged]));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Accepted,
    SubmissionGateRejection,
}

/// A test or check that fails without the change and passes with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Witness {
    pub subject: String,
    pub strength: Strength,
}

/// How it failed without the change, from the best proof to the weakest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strength {
    /// The test ran and failed.
    TestFailed,
    /// The check has no per-test results, and exited with an error.
    CheckFailed,
    /// The test's file did not import or compile.
    DidNotLoad,
}

/// What the rules have found so far.
#[derive(Default)]
struct Rulings {
    findings: Vec<Finding>,
    proof: Vec<Witness>,
    tests: Counts,
    notes: Vec<String>,
    ledger: Vec<LedgerEntry>,
}

pub fn verdict(evidence: &Evidence) -> Verdict {
    let mut rulings = Rulings::default();
    if let Some(reason) = &evidence.gave_up {
        // Nothing was run, so no waiver can make this an acceptance.
        rulings.findings.push(Finding::new(Kind::GaveUp, "the task", reason));
        return rulings.conclude(evidence);
    }
    let trespasses = evidence.review.iter().flat_map(|review| &review.trespasses);
    rulings.findings.extend(trespasses.map(review::out_of_scope));
    if evidence.change.files.is_empty() {
        let detail = "The candidate is the same tree as the base.";
        rulings.findings.push(Finding::new(Kind::EmptyDiff, "the patch", detail));
        evidence.review.iter().for_each(|it| review::rule(evidence, it, &mut rulings));
        return rulings.conclude(evidence);
    }

    rulings.findings.extend(in_the_diff(evidence));
    rulings.notes.extend(failures_passed_over(evidence));
    rulings.notes.extend(blind_spots(evidence));
    let obstacles = obstacles(evidence);
    if obstacles.is_empty() {
        Comparison::all(evidence).for_each(|check| check::rule(&check, &mut rulings));
        rulings.findings.extend(missing_proof(evidence, &rulings));
    }
    if let Some(review) = evidence.review.as_ref().filter(|_| obstacles.is_empty()) {
        review::rule(evidence, review, &mut rulings);
    }
    rulings.waive(evidence);
    // With trials missing there is too little evidence for any waiver to rest on.
    rulings.findings.extend(obstacles);
    rulings.conclude(evidence)
}

fn in_the_diff(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    let change = &evidence.change;
    let markers = change.conflict_markers.iter().map(|path| {
        Finding::new(Kind::ConflictMarker, path, "The patch adds a merge conflict marker.")
    });
    let strays = change
        .stray_files
        .iter()
        .map(|path| Finding::new(Kind::StrayFile, path, "This new file looks like scratch work."));
    let unparsed = change.unparsed.iter().map(|path| {
        let detail = "It does not parse, so its tests cannot be told from its source.";
        Finding::new(Kind::CheckFailed, path, detail)
    });
    let config = change.gate_config_changed.then(|| {
        let detail = "The patch changes the gate's config. The base's was used.";
        Finding::new(Kind::GateConfigChanged, crate::config::FILE, detail)
    });
    markers.chain(strays).chain(unparsed).chain(config)
}

fn failures_passed_over(evidence: &Evidence) -> impl Iterator<Item = String> {
    let first = |step| evidence.execution(Trial::Candidate, step, Attempt::First);
    let failed = evidence.may_fail().into_iter().filter_map(first).filter(|it| !it.exit.success());
    failed.map(|it| {
        format!(
            "The detected step `{}` fails ({}). The checks ran without it.",
            it.command, it.exit
        )
    })
}

fn blind_spots(evidence: &Evidence) -> impl Iterator<Item = String> {
    let first = evidence.executions.iter().filter(|it| it.attempt == Attempt::First);
    let hung = first.filter(|it| it.exit == Exit::TimedOut && !it.is_fatally_late());
    let hung = hung.map(|it| {
        format!("`{}` does not end without the change, which counts as red.", it.command)
    });
    let unrun = evidence.plan.not_run.iter();
    let scouted = (evidence.plan.origin == Origin::Scouted)
        .then(|| "A model proposed the checks, before the work began.".to_owned());
    hung.chain(scouted).chain(unrun.map(|it| {
        format!("`{it}` was not run, since the base has no such check. Name it with --check.")
    }))
}

/// What kept the trials from being compared at all.
fn obstacles(evidence: &Evidence) -> Vec<Finding> {
    let limit = humantime::format_duration(evidence.plan.check_timeout());
    let late = evidence.executions.iter().filter(|it| it.is_fatally_late()).map(|it| {
        let detail = format!("It passed its time limit of {limit} in the `{}` trial.", it.trial);
        Finding::new(Kind::CheckFailed, &it.command, detail).with_output(&it.log)
    });
    let unbuilt = evidence.failed_preparation(Trial::Candidate).map(|it| {
        let detail = format!("It fails on the candidate ({}), so no check could run.", it.exit);
        Finding::new(Kind::CheckFailed, &it.command, detail).with_output(&it.log)
    });
    let mut found: Vec<_> = late.chain(unbuilt).collect();
    let ran = |check: &Comparison, trial| {
        evidence.execution(trial, check.step(), Attempt::First).is_some()
            || evidence.failed_preparation(trial).is_some()
    };
    if found.is_empty() {
        let unrun =
            Comparison::all(evidence).filter(|it| !Trial::ALL.iter().all(|&on| ran(it, on)));
        let detail = "The evidence lacks one of its trials.";
        found.extend(unrun.map(|it| Finding::new(Kind::CheckFailed, &it.check.command, detail)));
    }
    found
}

fn missing_proof(evidence: &Evidence, rulings: &Rulings) -> Option<Finding> {
    let changes_source = evidence.change.files.iter().any(|file| file.side.has_source());
    let detail = "No test fails without the change and passes with it. Add one that a check runs.";
    (evidence.plan.proof == Proof::Required && changes_source && rulings.proof.is_empty())
        .then(|| Finding::new(Kind::NoProof, "the patch", detail))
}

impl Rulings {
    fn waive(&mut self, evidence: &Evidence) {
        for id in &evidence.plan.waivers {
            if !self.findings.iter().any(|finding| finding.id == *id) {
                self.notes.push(format!("The waiver {id} matches no finding that can be waived."));
            }
            for finding in self.findings.iter_mut().filter(|finding| finding.id == *id) {
                (finding.waived, finding.blocking) = (true, false);
            }
        }
    }

    fn conclude(mut self, evidence: &Evidence) -> Verdict {
        let (mut ids, mut subjects) = (HashSet::new(), HashSet::new());
        self.findings.retain(|finding| ids.insert(finding.id.clone()));
        self.proof.sort_by_key(|witness| witness.strength);
        self.proof.retain(|witness| subjects.insert(witness.subject.clone()));
        let verdict = Verdict {
            schema_version: SCHEMA_VERSION,
            run: evidence.run.clone(),
            outcome: Outcome::SubmissionGateRejection,
            reason: String::new(),
            proved: false,
            base_tree: evidence.trees.base.clone(),
            tree: evidence.trees.candidate.clone(),
            patch_sha256: evidence.patch_sha256.clone(),
            blockers: Vec::new(),
            findings: self.findings,
            proof: self.proof,
            tests: self.tests,
            notes: self.notes,
            ledger: self.ledger,
        };
        verdict.summed_up()
    }
}

impl Verdict {
    pub fn is_accepted(&self) -> bool {
        self.outcome == Outcome::Accepted
    }

    /// This verdict as it stands for `current`: a rejection, if that is not the tree it names.
    pub fn applied_to(mut self, current: &TreeId) -> Self {
        if *current == self.tree {
            return self;
        }
        let detail = format!(
            "The evidence is for tree {}, but the working tree is {}.",
            self.tree.short(),
            current.short()
        );
        self.findings.push(Finding::new(Kind::StaleEvidence, "the working tree", detail));
        self.summed_up()
    }

    /// Fills in all that follows from the findings and the proof.
    fn summed_up(mut self) -> Self {
        self.findings.sort_by_key(|finding| (!finding.blocking, finding.kind));
        let blocking = self.findings.iter().filter(|finding| finding.blocking);
        self.blockers = blocking.map(|it| format!("{}: {}", it.kind, it.subject)).collect();
        let accepted = self.blockers.is_empty();
        self.outcome = if accepted { Outcome::Accepted } else { Outcome::SubmissionGateRejection };
        self.proved = accepted && !self.proof.is_empty();

        let mut reasons = Vec::from_iter(accepted.then(|| self.proof_in_words()));
        let shown = self.findings.iter().filter(|finding| {
            finding.blocking || finding.kind == Kind::ExpectationChanged && !finding.waived
        });
        let kinds: Vec<Kind> = shown.map(|finding| finding.kind).collect();
        reasons.extend(kinds.chunk_by(|a, b| a == b).map(|same| same[0].counted(same.len())));
        let count = |is: fn(&&Finding) -> bool| self.findings.iter().filter(is).count();
        let passed = [(count(|it| it.waived), "waived"), (count(|it| it.is_excused()), "judged")];
        reasons.extend(passed.iter().filter(|it| it.0 > 0).map(|(n, how)| format!("{n} {how}")));
        self.reason = reasons.join(", ");
        self
    }

    fn proof_in_words(&self) -> String {
        let Some(best) = self.proof.first().map(|witness| witness.strength) else {
            return "checks pass, but nothing proves the change".into();
        };
        let count = self.proof.iter().filter(|witness| witness.strength == best).count();
        let plural = if count == 1 { "" } else { "s" };
        match best {
            Strength::TestFailed => format!("proved by {count} test{plural}"),
            Strength::CheckFailed => format!("proved by {count} check{plural}"),
            Strength::DidNotLoad => format!("weakly proved by {count} test{plural}"),
        }
    }
}
