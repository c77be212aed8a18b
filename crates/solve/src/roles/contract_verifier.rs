//! The verifier that checks a patch against the contract. For each requirement it gives evidence or
//! an objection. Proofmark runs the probe scripts that it writes.
//!
//! The doc comments and names of the answer's types are part of the schema that the model sees.

use std::ffi::OsStr;

use proofmark_gate::review::{
    Contract, Probe, ProbeRun, RequirementCoverage, RequirementEvidence, Review, VerifierFinding,
    VerifierReport, find_quote,
};
use proofmark_gate::{FindingKind, Judgement, RequirementStatus};
use proofmark_repo::{DiffLine, FileDiff, LineKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Role;
use super::answer::{ask_for_json, valid_unless};
use super::brief::{self, PATCH_FILE, bullets, indented, section};
use crate::Result;
use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::role_session::RoleSession;

const MAX_PROBES: usize = 40;

/// Files that agents read as instructions or settings. A verifier gets the base's versions, so that
/// a patch cannot instruct its own verifier.
const AGENT_CONFIG_FILES: [&str; 7] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude",
    ".codex",
    ".mcp.json",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Answer")]
struct VerifierAnswer {
    coverage: Vec<RequirementClaim>,
    objections: Vec<Defect>,
    #[serde(default)]
    notes: Vec<String>,
}

/// With exactly one of `test`, `probe` and `citation`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Claim")]
struct RequirementClaim {
    /// Its id.
    requirement: String,
    test: Option<String>,
    probe: Option<String>,
    citation: Option<Citation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Citation {
    path: String,
    lines: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Defect {
    /// What is wrong, in one sentence.
    summary: String,
    /// The id of the requirement that is not met.
    requirement: Option<String>,
    /// The files where the repair belongs.
    #[serde(default)]
    paths: Vec<String>,
    quote: Option<String>,
    probe: Option<String>,
}

/// Asks a new verifier to cover or object to each requirement, and runs its probes.
pub fn verify_contract(
    evaluator: &CandidateEvaluator,
    judgement: &Judgement,
    review: &Review,
    contract: &Contract,
) -> StepResult<VerifierReport> {
    let Judgement { verdict, .. } = judgement;
    let settled =
        verdict.findings.iter().filter(|it| it.kind == FindingKind::Review && !it.blocking);
    let settled: Vec<_> = settled.map(|it| format!("{} {}", it.subject, it.detail)).collect();
    let sections = [
        brief::task(evaluator.context),
        brief::contract(review),
        section("Objections that no longer stand", &bullets(&settled)),
        brief::evidence(judgement),
    ];
    // The journal stores turns under this session name, so the name must not change.
    let session =
        verifier_session(evaluator, judgement, &format!("examination-{}", settled.len()))?;
    let mut was_warned = false;
    ask_for_json(
        session,
        include_str!("contract_verifier.md"),
        &sections.concat(),
        |answer: VerifierAnswer| {
            let mut problems = answer.invalid_entries(contract, &review.task);
            for Citation { path, lines } in answer.coverage.iter().flat_map(|claim| &claim.citation)
            {
                if !is_in_the_diff(judgement, path, lines) {
                    problems.push(format!(
                        "These are not lines that the diff changes in `{path}`: {lines:?}"
                    ));
                }
            }
            if !problems.is_empty() {
                return Ok(Err(problems));
            }
            let probes = evaluator.probe(&judgement.evidence.trees, &answer.scripts())?;
            let mut report = answer.with_results(probes, judgement);
            ground_in_requirements(&mut report, contract);
            let likely_mistakes =
                if was_warned { Vec::new() } else { likely_mistakes(&report, contract, judgement) };
            was_warned = true;
            Ok(valid_unless(likely_mistakes, without_groundless_objections(report)))
        },
    )
}

/// Starts a new verifier session, whose workspace holds the judged tree.
pub(super) fn verifier_session<'a>(
    evaluator: &CandidateEvaluator<'a>,
    judgement: &Judgement,
    what: &str,
) -> Result<RoleSession<'a>> {
    let (store, verdict) = (evaluator.context.solver.repository.store(), &judgement.verdict);
    let is_agent_config =
        |name: &OsStr| AGENT_CONFIG_FILES.iter().any(|it| name.eq_ignore_ascii_case(it));
    let changes = store.changes(&verdict.base_tree, &verdict.tree)?.into_iter();
    let undone: Vec<_> = changes
        .filter(|it| it.path.iter().any(is_agent_config))
        .map(|it| (it.path, it.old))
        .collect();
    let (name, tree) = (
        format!("{what}-{}", evaluator.change_id(&verdict.tree)),
        store.edit(&verdict.tree, &undone)?,
    );
    Ok(RoleSession::new(evaluator.context, Role::verifier(), name, tree)
        .with_scratch_file(PATCH_FILE, &judgement.patch))
}

impl VerifierAnswer {
    /// Lists the answer's malformed entries, and the requirements and quotes in it that do not
    /// exist.
    fn invalid_entries(&self, contract: &Contract, task: &str) -> Vec<String> {
        let claimed = self.coverage.iter().map(|claim| &claim.requirement);
        let ids = claimed.chain(self.objections.iter().flat_map(|it| &it.requirement));
        let unknown = ids.filter(|id| contract.requirement(id).is_none());
        let quotes = self.objections.iter().flat_map(|it| &it.quote);
        let invented = quotes.filter(|quote| find_quote(task, quote).is_empty());
        let ways = |it: &RequirementClaim| {
            it.test.iter().chain(&it.probe).count() + it.citation.iter().count()
        };
        let unclear = self.coverage.iter().filter(|claim| ways(claim) != 1);
        let problems = unknown.map(|id| format!("There is no requirement {id:?}."));
        problems
            .chain(invented.map(|quote| format!("The task does not say {quote:?}.")))
            .chain(unclear.map(|it| {
                format!("{} needs one of test, probe and citation an entry.", it.requirement)
            }))
            .chain(
                (self.scripts().len() > MAX_PROBES)
                    .then(|| format!("It has over {MAX_PROBES} probes.")),
            )
            .collect()
    }

    fn scripts(&self) -> Vec<&str> {
        let covering = self.coverage.iter().flat_map(|claim| claim.probe.as_deref());
        covering.chain(self.objections.iter().flat_map(|it| it.probe.as_deref())).collect()
    }

    /// Builds the report. `probes` are the results of [`Self::scripts`], in the same order.
    fn with_results(self, probes: Vec<Probe>, judgement: &Judgement) -> VerifierReport {
        let mut probes = probes.into_iter();
        let coverage = self.coverage.into_iter().filter_map(|claim| {
            let by = match (claim.test, claim.citation) {
                (Some(test), _) => RequirementEvidence::Test(test),
                (_, Some(Citation { path, lines })) => {
                    RequirementEvidence::Citation { path, lines }
                }
                _ => RequirementEvidence::Probe(Box::new(probes.next()?)),
            };
            Some(RequirementCoverage { requirement: claim.requirement, by })
        });
        let coverage = coverage.collect();
        let objections = self.objections.into_iter().map(
            |Defect { summary, requirement, paths, quote, probe }| VerifierFinding {
                summary,
                requirement,
                paths,
                quote,
                probe: probe.and_then(|_| probes.next()),
            },
        );
        let tree = judgement.verdict.tree.clone();
        VerifierReport { tree, coverage, objections: objections.collect(), notes: self.notes }
    }
}

/// Whether the diff of `path` contains each of `lines`, and adds or removes at least one of them.
fn is_in_the_diff(judgement: &Judgement, path: &str, lines: &str) -> bool {
    let files = FileDiff::parse(&judgement.patch);
    let diff = files.iter().filter(|file| file.path == path).flat_map(|file| &file.lines);
    let diff = diff.filter(|line| !matches!(line.kind, LineKind::Hunk | LineKind::FileHeader));
    let is_changed = |cited: &str| {
        let is_it = |line: &&DiffLine| {
            line.text().trim() == cited || line.bytes.trim_ascii() == cited.as_bytes()
        };
        diff.clone().filter(is_it).map(|line| line.kind != LineKind::Context).max()
    };
    let cited = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    cited.map(is_changed).collect::<Option<Vec<_>>>().is_some_and(|changed| changed.contains(&true))
}

/// Gives an objection with no probe or quote the quote of the requirement that it names, provided
/// that the verifier did not also cover that requirement.
fn ground_in_requirements(report: &mut VerifierReport, contract: &Contract) {
    for objection in
        report.objections.iter_mut().filter(|it| it.probe.is_none() && it.quote.is_none())
    {
        let id = objection
            .requirement
            .as_ref()
            .filter(|id| report.coverage.iter().all(|it| it.requirement != **id));
        objection.quote = id.and_then(|id| contract.requirement(id)).map(|it| it.quote.clone());
    }
}

/// Lists likely mistakes in the report. The verifier is told of them once, and may keep its answer.
fn likely_mistakes(
    report: &VerifierReport,
    contract: &Contract,
    judgement: &Judgement,
) -> Vec<String> {
    let mut likely_mistakes = Vec::new();
    for requirement in &contract.requirements {
        let id = &requirement.id;
        let all_evidence =
            report.coverage.iter().filter(|it| it.requirement == *id).map(|it| &it.by);
        if all_evidence.clone().next().is_none()
            && !report.objections.iter().any(|it| it.requirement.as_ref() == Some(id))
        {
            likely_mistakes.push(format!("{id} has neither coverage nor an objection."));
        }
        for evidence in all_evidence {
            let is_change = contract.asks_for_change(requirement);
            let (standing, why) =
                evidence.status(is_change, &judgement.evidence, &judgement.verdict.proof);
            let output = if let RequirementEvidence::Probe(probe) = evidence {
                output(&probe.candidate)
            } else {
                String::new()
            };
            likely_mistakes.extend(
                (standing == RequirementStatus::Uncovered)
                    .then(|| format!("{id} is not covered. {why}{output}")),
            );
        }
    }
    for VerifierFinding { summary, probe, quote, .. } in &report.objections {
        if probe.is_none() && quote.is_none() {
            likely_mistakes.push(format!(
                "{summary:?} has neither a probe nor a quote, so it is only a note."
            ));
        }
        likely_mistakes.extend(probe.as_ref().and_then(|probe| match (probe.base.passed(), probe.candidate.passed()) {
            (_, true) => Some(format!("The probe for {summary:?} passes with the patch, so it shows no defect.")),
            (false, false) => Some(format!(
                "The probe for {summary:?} fails both with the patch and without, as a broken script would. \
                 Keep it only if this output shows the defect, and name the requirement or quote the task.{}",
                output(&probe.candidate)
            )),
            (true, false) => None,
        }));
    }
    likely_mistakes
}

fn output(run: &ProbeRun) -> String {
    format!("\n{}", indented(&format!("{}\n({})", run.output.trim_end(), run.exit)))
}

/// Turns unsupported objections into notes. An objection needs a probe that shows a regression, or
/// else a basis in the task.
fn without_groundless_objections(mut report: VerifierReport) -> VerifierReport {
    let is_groundless = |it: &mut VerifierFinding| match &it.probe {
        Some(probe) if probe.candidate.passed() => true,
        Some(probe) => !probe.base.passed() && it.requirement.is_none() && it.quote.is_none(),
        None => it.quote.is_none(),
    };
    let groundless = report.objections.extract_if(.., is_groundless);
    report.notes.extend(groundless.map(|objection| objection.summary));
    report
}
