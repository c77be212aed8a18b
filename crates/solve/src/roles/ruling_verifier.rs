//! The verifier that rules on whether findings stand: those that a worker appeals, changed test
//! expectations, and the user's own findings.
//!
//! The doc comments and names of the answer's types are part of the schema that the model sees.

use proofmark_gate::review::VerifierRuling;
use proofmark_gate::{Finding, FindingId, Judgement};
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{AnswerParts, ask_in_parts};
use super::brief::{self, indented, section};
use super::quote;
use super::verifier::verifier_session;
use crate::RunEvent;
use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::journal::StepKey;

const FINDINGS_PER_BATCH: usize = 20;

/// A finding to rule on, and the worker's appeal against it, if any.
pub type RulingRequest<'a> = (&'a Finding, Option<String>);

#[derive(JsonSchema)]
#[schemars(rename = "Answer", deny_unknown_fields)]
#[expect(dead_code, reason = "it only gives the schema, and the answer is read entry by entry")]
struct RulingsAnswer {
    rulings: Vec<ProposedRuling>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Opinion")]
struct ProposedRuling {
    /// Its id.
    finding: FindingId,
    /// One or two sentences, for the worker and the user.
    reason: String,
    stands: bool,
    quote: Option<String>,
}

/// Gets one ruling for each request. Each batch of requests goes to a new verifier.
pub fn request_rulings(
    evaluator: &CandidateEvaluator,
    judgement: &Judgement,
    requests: &[RulingRequest],
) -> StepResult<Vec<VerifierRuling>> {
    let mut rulings = Vec::new();
    for requests in requests.chunks(FINDINGS_PER_BATCH) {
        let findings: String =
            requests.iter().map(|request| describe(request, judgement)).collect();
        let appeals = requests.iter().map(|(finding, appeal)| format!("{}{appeal:?}", finding.id));
        // The journal stores turns under this session name, so the name must not change.
        let name = format!("hearing-{:.16}", Sha256::of(appeals.collect::<String>()).as_str());
        let sections = [
            brief::task(evaluator.context),
            section("Findings", &findings),
            brief::evidence(judgement),
        ];
        let session = verifier_session(evaluator, judgement, &name)?;
        let (task, mut batch_rulings) = (&evaluator.context.request.task, Vec::new());
        let instructions = include_str!("ruling_verifier.md");
        ask_in_parts::<RulingsAnswer>(session, instructions, &sections.concat(), |answer| {
            take_rulings(answer, requests, judgement, task, &mut batch_rulings);
            Ok(())
        })?;
        for ruling in batch_rulings {
            let key = StepKey::RulingReported {
                batch: name.clone(),
                finding: ruling.finding.clone(),
                change: evaluator.change_id(&ruling.tree),
            };
            evaluator
                .context
                .solver
                .report_once(&key, RunEvent::Ruled { ruling: ruling.clone() })?;
            rulings.push(ruling);
        }
    }
    Ok(rulings)
}

fn describe((finding, appeal): &RulingRequest, judgement: &Judgement) -> String {
    let Finding { id, kind, subject, detail, output, .. } = finding;
    let output = if output.is_empty() { String::new() } else { indented(output) };
    let probe = judgement.probe_of(finding).map(|it| indented(&it.script));
    let probe =
        probe.map(|it| format!("\nThe probe, run from the root:\n{it}")).unwrap_or_default();
    let appeal = appeal
        .as_ref()
        .map(|it| format!("\nThe worker pleads:\n{}", indented(it)))
        .unwrap_or_default();
    format!("## {kind}: {subject}\nIts id is `{id}`. {detail}\n{output}{probe}{appeal}\n")
}

/// Adds to `rulings` the answer's valid ruling on each request that has none yet.
fn take_rulings(
    answer: &mut AnswerParts,
    requests: &[RulingRequest],
    judgement: &Judgement,
    task: &str,
    rulings: &mut Vec<VerifierRuling>,
) {
    let proposed = answer.take_list::<ProposedRuling>("rulings");
    for (Finding { id, kind, .. }, _) in requests {
        if rulings.iter().any(|it| it.finding == *id) {
            continue;
        }
        let matching: Vec<_> = proposed.iter().filter(|it| it.finding == *id).collect();
        let [ProposedRuling { reason, stands, quote, .. }] = matching[..] else {
            answer.refuse(format!("`{id}` needs exactly one ruling."));
            continue;
        };
        match quote.as_ref().filter(|_| !stands).map(|it| quote::locate(task, it)).transpose() {
            Err(problem) => answer.refuse(format!("`{id}`: {problem}")),
            Ok(None) if !stands && kind.is_excused_by_the_task() => {
                answer.refuse(format!("`{id}` can pass only with a quote from the task."));
            }
            Ok(quote) => rulings.push(VerifierRuling {
                finding: id.clone(),
                tree: judgement.verdict.tree.clone(),
                stands: *stands,
                quote,
                reason: reason.clone(),
            }),
        }
    }
}
