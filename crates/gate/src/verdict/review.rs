//! The rules for a run's review: findings from the user and from verifiers, and the effect
//! of a verifier's ruling.

use super::VerdictBuilder;
use super::requirements::{self, RequirementStatus};
use crate::review::{OutOfScopeEdit, Review, VerifierFinding, find_quote};
use crate::{Evidence, Finding, FindingKind};

/// Adds the user's and the verifiers' findings, then applies verifier rulings to all findings.
pub fn add_review_findings(evidence: &Evidence, builder: &mut VerdictBuilder) {
    let Some(review) = &evidence.review else { return };
    let tree = &evidence.trees.candidate;
    builder.findings.extend(review.raised.iter().map(|raised| {
        Finding::new(FindingKind::Review, &raised.text, "The user added this finding.")
    }));
    builder
        .findings
        .extend(review.findings_for(tree).filter_map(|it| supported_finding(review, it)));
    builder.findings.iter_mut().for_each(|finding| apply_ruling(evidence, finding));
}

/// Decides each requirement's status, and adds a finding for each one that lacks evidence.
pub fn add_requirement_findings(evidence: &Evidence, builder: &mut VerdictBuilder) {
    let Some(review) = &evidence.review else { return };
    let tree = &evidence.trees.candidate;
    builder.ledger = requirements::of(evidence, review, builder);

    // No verifier is run while another finding blocks, so a missing verifier report is a finding
    // only once nothing else blocks.
    let is_waived = |finding: &Finding| evidence.plan.waivers.contains(&finding.id);
    let is_due = !builder.findings.iter().any(|it| it.blocking && !is_waived(it));
    let needs_ruling = is_due && !review.is_standalone;
    for finding in builder.findings.iter_mut().filter(|it| needs_ruling && it.ruling.is_none()) {
        finding.blocking |= finding.kind == FindingKind::ExpectationChanged;
    }
    let examination = review.report_for(tree);
    if is_due || examination.is_some() {
        let uncovered =
            builder.ledger.iter().filter(|it| it.standing == RequirementStatus::Uncovered);
        builder.findings.extend(uncovered.map(|it| {
            let probe = examination.and_then(|found| found.failing_probe_for(&it.requirement.id));
            Finding::new(FindingKind::UncoveredRequirement, it.requirement.subject(), &it.basis)
                .with_output(probe.map_or("", |probe| &probe.candidate.output))
        }));
    }
    if is_due && examination.is_none() && review.needs_verifier() && builder.ledger.is_empty() {
        let detail = "No verifier has examined this tree.";
        builder.findings.push(Finding::new(FindingKind::UncoveredRequirement, "the task", detail));
    }
    if examination.is_some_and(|it| it.coverage.iter().any(|it| it.is_unreproduced_example())) {
        builder.notes.push(
            "The task's own example does not fail on the old code, so the patch may fix something \
             other than what was reported."
                .into(),
        );
    }
    let notes = examination.into_iter().flat_map(|examination| &examination.notes);
    builder.notes.extend(notes.map(|note| format!("The verifier notes: {note}")));
}

pub fn out_of_scope(OutOfScopeEdit { assignment, path, owner }: &OutOfScopeEdit) -> Finding {
    let whose =
        owner.as_ref().map_or("outside its paths".into(), |it| format!("for `{it}` to change"));
    let detail = format!("`{assignment}` changed it, but it is {whose}. That change was left out.");
    Finding::new(FindingKind::OutOfScope, path, detail)
}

/// The blocking finding for `objection`, if it is supported: its probe fails reliably or, if it has no
/// probe, its quote is in the task.
fn supported_finding(review: &Review, objection: &VerifierFinding) -> Option<Finding> {
    let finding = |detail| Finding::new(FindingKind::Review, &objection.summary, detail);
    let Some(probe) = &objection.probe else {
        let quote = objection.quote.as_ref().filter(|it| is_quoted(review, it))?;
        return Some(finding(format!(
            "The verifier holds that the patch goes against \"{quote}\"."
        )));
    };
    let before = if probe.base.passed() { "passes" } else { "also fails" };
    let exit = probe.candidate.exit;
    let detail =
        format!("The verifier's probe fails with the patch ({exit}), and {before} without.");
    // A team's receipt from an earlier release has no `basis`, and must keep its verdict.
    let shows_nothing = probe.is_flaky || review.basis.is_some() && probe.why_unusable().is_some();
    (!probe.candidate.passed() && !shows_nothing)
        .then(|| finding(detail).with_output(&probe.candidate.output))
}

/// Applies the latest verifier ruling on `finding` for the candidate tree. Only some kinds can be
/// excused, and all but `review` need a real quote from the task.
pub fn apply_ruling(evidence: &Evidence, finding: &mut Finding) {
    let Some(review) = &evidence.review else { return };
    let mut current = review.rulings.iter().filter(|it| it.tree == evidence.trees.candidate);
    let Some(ruling) = current.rfind(|ruling| ruling.finding == finding.id) else { return };
    let is_grounded = match finding.kind {
        FindingKind::Review => true,
        kind if kind.is_excused_by_the_task() => {
            ruling.quote.iter().any(|it| is_quoted(review, it))
        }
        _ => return,
    };
    finding.blocking = ruling.stands || !is_grounded;
    let said = match (&ruling.quote, finding.blocking) {
        (Some(quote), false) => format!("let it pass, since the task says \"{quote}\""),
        (None, false) => "let it pass".into(),
        _ if ruling.stands => "ruled that it stands".into(),
        _ => "would let it pass, but quoted no words of the task".into(),
    };
    finding.detail += &format!(" A verifier {said}. {}", ruling.reason);
    finding.ruling = Some(ruling.clone());
}

fn is_quoted(review: &Review, quote: &str) -> bool {
    !find_quote(&review.task, quote).is_empty()
}
