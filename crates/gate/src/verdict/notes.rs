//! Notes on the limits of the evidence, such as checks that were not run, and other hints. A note never blocks.

use proofmark_exec::Exit;

use crate::{AttemptKind, CheckOrigin, Evidence, PlanStep, Trial};

pub fn of(evidence: &Evidence) -> impl Iterator<Item = String> {
    let similar = evidence.change.similar_code.iter().map(|it| it.note());
    evidence
        .plan
        .notes
        .iter()
        .cloned()
        .chain(ignored_step_failures(evidence))
        .chain(evidence_limits(evidence))
        .chain(similar)
}

fn ignored_step_failures(evidence: &Evidence) -> impl Iterator<Item = String> {
    let first = |step| evidence.execution(Trial::Candidate, step, AttemptKind::First);
    let failed = evidence.may_fail().into_iter().filter_map(first).filter(|it| !it.exit.success());
    failed.map(|it| {
        format!(
            "The detected step `{}` fails ({}). The checks ran without it.",
            it.command, it.exit
        )
    })
}

fn evidence_limits(evidence: &Evidence) -> impl Iterator<Item = String> {
    let first = evidence.executions.iter().filter(|it| it.attempt == AttemptKind::First);
    let hung = first.filter(|it| {
        it.exit == Exit::TimedOut
            && !it.is_fatal_timeout()
            && !matches!(it.step, PlanStep::Static(_))
    });
    let hung = hung.map(|it| {
        format!("`{}` does not end without the change, which counts as red.", it.command)
    });
    let unrun = evidence.plan.not_run.iter();
    let scouted = (evidence.plan.origin == CheckOrigin::Scouted)
        .then(|| "A model proposed the checks, before the work began.".to_owned());
    hung.chain(scouted).chain(unrun.map(|it| {
        format!("`{it}` was not run, since the base has no such check. Name it with --check.")
    }))
}
