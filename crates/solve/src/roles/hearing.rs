//! The verifier that rules on whether findings stand: those that a worker appeals, changed test
//! expectations, and the user's own findings.
//!
//! The doc comments and names of the answer's types are part of the schema that the model sees.

use proofmark_gate::review::{Review, VerifierRuling, find_quote};
use proofmark_gate::{Finding, FindingId, Judgement};
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Validated, consult, unless};
use super::examination::verifiers_seat;
use super::material::{self, indented, section};
use crate::RunEvent;
use crate::assessment::CandidateEvaluator;
use crate::error::StepResult;
use crate::journal::StepKey;

const CASES_AT_ONCE: usize = 20;

/// A finding to rule on, and the worker's appeal against it, if any.
pub type Case<'a> = (&'a Finding, Option<String>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    rulings: Vec<Opinion>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Opinion {
    /// Its id.
    finding: FindingId,
    /// One or two sentences, for the worker and the user.
    reason: String,
    stands: bool,
    quote: Option<String>,
}

pub fn hear(
    assessor: &CandidateEvaluator,
    judgement: &Judgement,
    review: &Review,
    cases: &[Case],
) -> StepResult<Vec<VerifierRuling>> {
    let mut rulings = Vec::new();
    for cases in cases.chunks(CASES_AT_ONCE) {
        let docket: String = cases.iter().map(|case| describe(case, judgement, review)).collect();
        let pleas = cases.iter().map(|(finding, plea)| format!("{}{plea:?}", finding.id));
        let name = format!("hearing-{:.16}", Sha256::of(pleas.collect::<String>()).as_str());
        let material = [
            material::task(assessor.stage),
            section("Findings", &docket),
            material::evidence(judgement),
        ];
        let seat = verifiers_seat(assessor, judgement, &name)?;
        let heard = consult(seat, include_str!("hearing.md"), &material.concat(), |answer| {
            Ok(rulings_in(answer, cases, judgement, &review.task))
        })?;
        for ruling in heard {
            let key = StepKey::RulingReported {
                hearing: name.clone(),
                finding: ruling.finding.clone(),
                change: assessor.change_id(&ruling.tree),
            };
            assessor.stage.solver.report_once(&key, RunEvent::Ruled { ruling: ruling.clone() })?;
            rulings.push(ruling);
        }
    }
    Ok(rulings)
}

fn describe((finding, plea): &Case, judgement: &Judgement, review: &Review) -> String {
    let Finding { id, kind, subject, detail, output, .. } = finding;
    let output = if output.is_empty() { String::new() } else { indented(output) };
    let probe = material::probe_of(finding, judgement, review);
    let plea = plea
        .as_ref()
        .map(|it| format!("\nThe worker pleads:\n{}", indented(it)))
        .unwrap_or_default();
    format!("## {kind}: {subject}\nIts id is `{id}`. {detail}\n{output}{probe}{plea}\n")
}

fn rulings_in(
    answer: Answer,
    cases: &[Case],
    judgement: &Judgement,
    task: &str,
) -> Validated<Vec<VerifierRuling>> {
    let (mut rulings, mut problems) = (Vec::new(), Vec::new());
    for (Finding { id, kind, .. }, _) in cases {
        let opinions: Vec<_> = answer.rulings.iter().filter(|it| it.finding == *id).collect();
        let [Opinion { reason, stands, quote, .. }] = opinions[..] else {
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
    unless(problems, rulings)
}
