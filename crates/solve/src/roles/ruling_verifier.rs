//! The verifier that rules on whether findings stand: those that a worker appeals, changed test
//! expectations, and the user's own findings.
//!
//! The doc comments and names of the answer's types are part of the schema that the model sees.

use proofmark_gate::review::{Review, VerifierRuling, find_quote};
use proofmark_gate::{Finding, FindingId, Judgement};
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Validated, ask_for_json, valid_unless};
use super::brief::{self, indented, section};
use super::contract_verifier::verifier_session;
use crate::RunEvent;
use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::journal::StepKey;

const FINDINGS_PER_BATCH: usize = 20;

/// A finding to rule on, and the worker's appeal against it, if any.
pub type RulingRequest<'a> = (&'a Finding, Option<String>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Answer")]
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
    review: &Review,
    requests: &[RulingRequest],
) -> StepResult<Vec<VerifierRuling>> {
    let mut rulings = Vec::new();
    for requests in requests.chunks(FINDINGS_PER_BATCH) {
        let findings: String =
            requests.iter().map(|request| describe(request, judgement, review)).collect();
        let appeals = requests.iter().map(|(finding, appeal)| format!("{}{appeal:?}", finding.id));
        // The journal stores turns under this session name, so the name must not change.
        let name = format!("hearing-{:.16}", Sha256::of(appeals.collect::<String>()).as_str());
        let sections = [
            brief::task(evaluator.context),
            section("Findings", &findings),
            brief::evidence(judgement),
        ];
        let session = verifier_session(evaluator, judgement, &name)?;
        let batch_rulings = ask_for_json(
            session,
            include_str!("ruling_verifier.md"),
            &sections.concat(),
            |answer| Ok(rulings_in(answer, requests, judgement, &review.task)),
        )?;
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

fn describe((finding, appeal): &RulingRequest, judgement: &Judgement, review: &Review) -> String {
    let Finding { id, kind, subject, detail, output, .. } = finding;
    let output = if output.is_empty() { String::new() } else { indented(output) };
    let probe = brief::probe_of(finding, judgement, review);
    let appeal = appeal
        .as_ref()
        .map(|it| format!("\nThe worker pleads:\n{}", indented(it)))
        .unwrap_or_default();
    format!("## {kind}: {subject}\nIts id is `{id}`. {detail}\n{output}{probe}{appeal}\n")
}

fn rulings_in(
    answer: RulingsAnswer,
    requests: &[RulingRequest],
    judgement: &Judgement,
    task: &str,
) -> Validated<Vec<VerifierRuling>> {
    let (mut rulings, mut problems) = (Vec::new(), Vec::new());
    for (Finding { id, kind, .. }, _) in requests {
        let matching: Vec<_> = answer.rulings.iter().filter(|it| it.finding == *id).collect();
        let [ProposedRuling { reason, stands, quote, .. }] = matching[..] else {
            problems.push(format!("`{id}` needs exactly one ruling."));
            continue;
        };
        match quote.as_ref().filter(|_| !stands) {
            Some(quote) if find_quote(task, quote).is_empty() => {
                problems.push(format!("The task does not say {quote:?}."));
            }
            None if !stands && kind.is_excused_by_the_task() => {
                problems.push(format!("`{id}` can pass only with a quote from the task."));
            }
            quote => rulings.push(VerifierRuling {
                finding: id.clone(),
                tree: judgement.verdict.tree.clone(),
                stands: *stands,
                quote: quote.cloned(),
                reason: reason.clone(),
            }),
        }
    }
    valid_unless(problems, rulings)
}
