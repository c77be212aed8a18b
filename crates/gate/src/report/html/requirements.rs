//! The HTML section that lists a contract's requirements, and the display of a verifier's probe.

use maud::{Markup, html};

use super::{name, sentence};
use crate::report::{text, wording};
use crate::review::{Probe, RequirementEvidence, Review};
use crate::{Judgement, RequirementResult, RequirementStatus};

pub fn ledger(judgement: &Judgement) -> Markup {
    let Judgement { verdict, evidence, .. } = judgement;
    let Some(review) = evidence.review.as_ref().filter(|_| !verdict.ledger.is_empty()) else {
        return html! {};
    };
    let background = review.contract.iter().flat_map(|contract| &contract.background);
    html! {
        section {
            h2 { "Requirements " span.quiet { (verdict.ledger.len()) } }
            @for entry in &verdict.ledger { (requirement(entry, review)) }
            @for item in background {
                p.left-out { "Taken as background: " q { (name(item)) } }
            }
        }
    }
}

fn requirement(
    RequirementResult { requirement, standing, basis }: &RequirementResult,
    review: &Review,
) -> Markup {
    let tone = match standing {
        RequirementStatus::Measured => "good",
        RequirementStatus::Judged => "doubtful",
        RequirementStatus::Unmet | RequirementStatus::Uncovered => "bad",
    };
    let coverage = review.examination.iter().flat_map(|examination| &examination.coverage);
    html! {
        article class=(tone) {
            h3 { span.badge { (standing) } " " (name(&requirement.id)) " " (name(&requirement.statement)) }
            p.quiet { "The task says " q { (name(&requirement.quote)) } }
            p { (sentence(basis)) }
            @for coverage in coverage.filter(|it| it.requirement == requirement.id) {
                @match &coverage.by {
                    RequirementEvidence::Test(_) => {}
                    RequirementEvidence::Probe(run) => (probe(run)),
                    RequirementEvidence::Citation { lines, .. } => details {
                        summary { "Cited lines" }
                        pre { (text::output(lines)) }
                    },
                }
            }
        }
    }
}

pub fn probe(probe: &Probe) -> Markup {
    html! { details { summary { "Probe" } (script_and_output(probe)) } }
}

pub fn script_and_output(probe: &Probe) -> Markup {
    html! {
        pre { (text::output(&probe.script)) }
        @for (tree, run) in wording::probe_runs(probe) {
            p.quiet { (tree) ": " (run.exit) }
            @if !run.output.trim().is_empty() { pre { (text::output(&run.output)) } }
        }
    }
}
