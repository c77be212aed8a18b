//! Judges one candidate tree. The gate runs first, then the probes that caught defects in earlier
//! trees. A verifier is asked only about what those leave open.

use std::collections::HashMap;
use std::sync::OnceLock;

use proofmark_gate::review::{Probe, Review, VerifierFinding};
use proofmark_gate::{Finding, FindingId, FindingKind, Gate, Judgement, RULES_VERSION, TrialTrees};
use proofmark_repo::{Sha256, TreeId};

use crate::error::StepResult;
use crate::journal::{ChangeId, StepKey, StoredJudgement, UserInput};
use crate::roles::{ruling_verifier, verifier};
use crate::run_context::RunContext;

/// Combines the gate and the verifiers into one judgement of a tree.
pub(crate) struct CandidateEvaluator<'a> {
    pub context: &'a RunContext<'a>,
    pub gate: &'a Gate<'a>,
    /// Set once the background thread has stopped running the `base` trial.
    pub base_trial_done: &'a OnceLock<()>,
}

impl CandidateEvaluator<'_> {
    /// Runs the gate on `tree`, with no verifier, unless the journal has the result.
    pub fn run_gate(&self, tree: &TreeId) -> StepResult<Judgement> {
        let solver = self.context.solver;
        let key = StepKey::GateRun { rules: RULES_VERSION, change: self.change_id(tree) };
        let stored = solver.journal.once(&key, || {
            self.base_trial_done.wait();
            let gate_result = solver.within_time_limit(|cancel| {
                self.gate.judge(tree, cancel, &|it| solver.emit_gate(it))
            });
            Ok(StoredJudgement::new(&gate_result?))
        })?;
        Ok(stored.judgement(solver.repository.store())?)
    }

    /// Runs each script without the change and with it.
    pub fn probe(&self, trees: &TrialTrees, scripts: &[&str]) -> StepResult<Vec<Probe>> {
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let solver = self.context.solver;
        let key = StepKey::Probes {
            change: self.change_id(&trees.candidate),
            scripts: Sha256::of(scripts.join("\0")).to_string(),
        };
        solver.journal.once(&key, || {
            solver.within_time_limit(|cancel| {
                self.gate.probe(trees, scripts, cancel, &|it| solver.emit_gate(it))
            })
        })
    }

    /// Identifies the change from the gate's base to `tree` in the journal.
    pub fn change_id(&self, tree: &TreeId) -> ChangeId {
        ChangeId::new(self.gate.base(), tree)
    }

    /// Updates `review` for the tree of `gate_result`, asking verifiers as needed, and returns the
    /// judgement that includes the review.
    pub fn evaluate(
        &self,
        gate_result: &Judgement,
        review: &mut Review,
        input: &UserInput,
        appeals: &HashMap<FindingId, String>,
    ) -> StepResult<Judgement> {
        let tree = &gate_result.verdict.tree;
        let judge = |review: &Review| {
            let mut evidence = gate_result.evidence.clone();
            evidence.plan.waivers.retain(|id| !input.waived.contains(id));
            evidence.plan.waivers.extend(input.waived.iter().cloned());
            evidence.review = Some(review.clone());
            Judgement::new(gate_result.patch.clone(), evidence)
        };
        review.raised = input.raised.clone();
        discard_report(review, |verified| verified != tree);
        forget_overturned_objections(review, tree);
        let mut judgement = judge(review);
        if judgement.verdict.tests.passed > 0
            && self.retry_probes(review, &gate_result.evidence.trees)?
        {
            judgement = judge(review);
        }
        // If an objection is overturned, its requirement is still uncovered, so allow a second
        // report.
        let mut reports_left = 2;
        loop {
            let requests = ruling_requests(&judgement, review, appeals);
            if !requests.is_empty() {
                let rulings = ruling_verifier::request_rulings(self, &judgement, &requests)?;
                review.rulings.extend(rulings);
            } else if reports_left > 0 && needs_report(&judgement, review) {
                reports_left -= 1;
                discard_report(review, |_| true);
                review.examination = Some(verifier::examine(self, &judgement, review)?);
            } else {
                return Ok(judgement);
            }
            judgement = judge(review);
        }
    }

    /// Reruns the probes of objections to earlier trees on this tree. Returns whether there were
    /// any.
    fn retry_probes(&self, review: &mut Review, trees: &TrialTrees) -> StepResult<bool> {
        let probes = review.standing.iter_mut().flat_map(|objection| &mut objection.probe);
        let stale: Vec<_> =
            probes.filter(|probe| probe.candidate.tree != trees.candidate).collect();
        let scripts: Vec<_> = stale.iter().map(|probe| probe.script.as_str()).collect();
        let fresh = self.probe(trees, &scripts)?;
        let any = !fresh.is_empty();
        stale.into_iter().zip(fresh).for_each(|(stale, fresh)| *stale = fresh);
        Ok(any)
    }
}

/// Drops the verifier's report if `is_outdated` holds for its tree. Its objections move to
/// `review.standing`, where they stay until they are overturned.
fn discard_report(review: &mut Review, is_outdated: impl Fn(&TreeId) -> bool) {
    let scripts = review.probes().into_iter().map(|probe| probe.script);
    let Some(report) = review.examination.take_if(|it| is_outdated(&it.tree)) else { return };
    for script in scripts {
        if !review.earlier_probes.contains(&script) {
            review.earlier_probes.push(script);
        }
    }
    for objection in report.objections {
        review.standing.retain(|earlier| earlier.id() != objection.id());
        review.standing.push(objection);
    }
}

/// Removes the objections that a verifier overturned on an earlier tree, as wrong or as fixed.
fn forget_overturned_objections(review: &mut Review, tree: &TreeId) {
    let overturned = review.rulings.iter().filter(|it| !it.stands && it.tree != *tree);
    review.standing.retain(|objection| overturned.clone().all(|it| it.finding != objection.id()));
}

/// Returns the findings that a verifier should rule on now, each with the worker's appeal, if any.
fn ruling_requests<'j>(
    judgement: &'j Judgement,
    review: &Review,
    appeals: &HashMap<FindingId, String>,
) -> Vec<ruling_verifier::RulingRequest<'j>> {
    if review.is_standalone {
        return Vec::new();
    }
    let open = judgement.verdict.findings.iter().filter(|it| it.ruling.is_none() && !it.waived);
    let open = open.filter(|it| it.kind == FindingKind::Review || it.kind.is_excused_by_the_task());
    let requests = open.filter_map(|finding| {
        let earlier = review.rulings.iter().rfind(|ruling| ruling.finding == finding.id);
        let is_raised = review.raised.iter().any(|raised| raised.id() == finding.id);
        let was_disputed = finding.kind == FindingKind::Review && !is_raised && earlier.is_some();
        let appeal = appeals.get(&finding.id).filter(|_| !was_disputed).cloned();
        let needs_no_appeal = match finding.kind {
            _ if earlier.is_some_and(|ruling| !ruling.stands) => true,
            FindingKind::Review if is_raised => true,
            // The objection has no probe to rerun, so only a verifier can tell if it is fixed.
            FindingKind::Review => {
                review.standing.iter().any(|it| it.id() == finding.id && it.probe.is_none())
            }
            FindingKind::NoProof => {
                review.contract.as_ref().is_some_and(|it| !it.changes_behaviour)
            }
            kind => kind == FindingKind::ExpectationChanged,
        };
        (appeal.is_some() || needs_no_appeal).then_some((finding, appeal))
    });
    let requests: Vec<_> = requests.collect();
    // Rulings hold for one tree. If other findings block, the tree will change anyway, so rulings
    // are requested only when they could decide the verdict or a worker has appealed.
    let is_decisive =
        blockers(judgement).all(|it| requests.iter().any(|(request, _)| request.id == it.id));
    if is_decisive || requests.iter().any(|(_, appeal)| appeal.is_some()) {
        requests
    } else {
        Vec::new()
    }
}

fn needs_report(judgement: &Judgement, review: &Review) -> bool {
    let Judgement { verdict, .. } = judgement;
    let is_overturned = |objection: &VerifierFinding| {
        verdict.findings.iter().any(|it| it.id == objection.id() && !it.blocking)
    };
    let is_wanted = match review.report_for(&verdict.tree) {
        Some(done) => !verdict.is_accepted() && done.objections.iter().any(is_overturned),
        None => true,
    };
    review.needs_verifier() && is_wanted && blockers(judgement).next().is_none()
}

/// The blocking findings, except for uncovered requirements, which a verifier's report may cover.
fn blockers(judgement: &Judgement) -> impl Iterator<Item = &Finding> {
    let findings = judgement.verdict.findings.iter();
    findings.filter(|it| it.blocking && it.kind != FindingKind::UncoveredRequirement)
}
