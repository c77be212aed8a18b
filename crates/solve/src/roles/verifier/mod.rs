//! The verifier, which examines a patch that has passed the gate. It gives evidence or an objection
//! for each requirement of the task, and Proofmark runs the probe scripts that it writes.
//!
//! `schema` has the form of its answer, `draft` checks that answer, and `compare` is the command with
//! which it tries a script on the old and the new code.

mod compare;
mod draft;
mod lookup;
mod schema;

use std::ffi::OsStr;

use proofmark_gate::review::{Probe, Review, ReviewBasis, VerifierReport};
use proofmark_gate::{FindingKind, Judgement};

use super::answer::ask_in_parts;
use super::brief::{self, PATCH_FILE, bullets, section};
use super::{Role, contract};
use crate::Result;
use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::role_session::RoleSession;
pub(crate) use compare::CompareCommand;
use draft::ReportDraft;
use schema::{AnswerWithContract, AnswerWithoutTask, VerifierAnswer};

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

const COMMIT_MESSAGES: &str = "Nobody gave a task, so the change's commit messages stand in for \
    one. Make requirements only of what they say that the code now does. If they say \
    nothing of that, list none, and look only for regressions.\n";

/// Asks a new verifier for its report on the judged tree. If `review` has a task but no contract
/// yet, the verifier also lists the requirements, and they are stored in `review`.
pub fn examine(
    evaluator: &CandidateEvaluator,
    judgement: &Judgement,
    review: &mut Review,
) -> StepResult<VerifierReport> {
    let findings = judgement.verdict.findings.iter();
    let settled = findings.filter(|it| it.kind == FindingKind::Review && !it.blocking);
    let settled: Vec<_> = settled.map(|it| format!("{} {}", it.subject, it.detail)).collect();
    // The journal stores turns under this session name, so the name must not change.
    let mut session =
        verifier_session(evaluator, judgement, &format!("examination-{}", settled.len()))?;
    let mut earlier = Vec::new();
    for script in &review.earlier_probes {
        let name = Probe::name_of(script);
        let objection = review
            .standing
            .iter()
            .find(|it| it.probe.as_ref().is_some_and(|it| it.script == *script));
        let purpose = objection.map(|it| format!(", for the objection: {}", it.summary));
        earlier.push(format!(
            "`{name}`, in `$PROOFMARK_SCRATCH/earlier/{name}.sh`{}",
            purpose.unwrap_or_default()
        ));
        session.add_script(format!("earlier/{name}.sh"), script);
    }
    let sections = [
        section("Probes of earlier rounds, which you can use by name", &bullets(earlier)),
        section("Objections that no longer stand", &bullets(&settled)),
        brief::evidence(judgement),
    ]
    .concat();
    let requirements = match review.contract {
        Some(_) => brief::contract(review),
        None => contract::list_items_section(&review.task),
    };
    let with_task = [brief::task(evaluator.context), requirements, sections.clone()].concat();
    let (start, probes) = (include_str!("start.md"), include_str!("probes.md"));
    let (task, evidence) = (include_str!("task.md"), include_str!("evidence.md"));
    let objections = include_str!("objections.md");

    let mut draft = ReportDraft::new(evaluator, judgement, review);
    let take = |answer: &mut _| draft.take_from(answer);
    match (review.basis, &review.contract) {
        (Some(ReviewBasis::OldBehaviour), _) => {
            let instructions = [start, include_str!("no_task.md"), probes].join("\n");
            ask_in_parts::<AnswerWithoutTask>(session, &instructions, &sections, take)
        }
        (basis, Some(_)) => {
            let team = basis.is_none().then_some(include_str!("team.md"));
            let instructions = [start, task, probes, objections, evidence].into_iter().chain(team);
            let instructions = instructions.collect::<Vec<_>>().join("\n");
            ask_in_parts::<VerifierAnswer>(session, &instructions, &with_task, take)
        }
        (basis, None) => {
            let origin = (basis == Some(ReviewBasis::CommitMessages)).then_some(COMMIT_MESSAGES);
            let listing = format!("List the task's `requirements`. {}", contract::INSTRUCTIONS);
            let instructions =
                [start, task, probes, objections, &listing, evidence].into_iter().chain(origin);
            let instructions = instructions.collect::<Vec<_>>().join("\n");
            ask_in_parts::<AnswerWithContract>(session, &instructions, &with_task, take)
        }
    }?;
    let (contract, report) = draft.finish();
    review.contract = contract.filter(|it| !it.requirements.is_empty());
    if review.contract.is_none() {
        review.basis = Some(ReviewBasis::OldBehaviour);
    }
    Ok(report)
}

/// Starts a new verifier session, whose workspace holds the judged tree.
pub(super) fn verifier_session<'a>(
    evaluator: &'a CandidateEvaluator<'a>,
    judgement: &'a Judgement,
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
    let compare = CompareCommand { evaluator, trees: &judgement.evidence.trees };
    Ok(RoleSession::new(evaluator.context, Role::verifier(), name, tree)
        .with_scratch_file(PATCH_FILE, &judgement.patch)
        .with_compare_command(compare))
}
